//! Links libtorch and compiles the C++ shims. That of c10d needs Gloo's headers, and is left out without them.

use std::{
    env,
    path::{Path, PathBuf},
};

fn main() {
    spar_link::libtorch();
    println!("cargo:rustc-check-cfg=cfg(has_gloo)");
    println!("cargo:rerun-if-env-changed=GLOO_INCLUDE");
    let include = PathBuf::from(env::var_os("GLOO_INCLUDE").unwrap_or("/usr/include".into()));
    let header = include.join("gloo/context.h");
    let libtorch = env::var_os("LIBTORCH").map(PathBuf::from).expect("LIBTORCH must name libtorch's folder");
    shim("src/cuda/shim.cpp", &libtorch).compile("spar_cuda");
    if header.exists() {
        compile_c10d(&libtorch, &include);
    } else if include.exists() {
        // Cargo takes a missing path to have changed on every build, so the folder is watched instead.
        println!("cargo:rerun-if-changed={}", include.display());
    }
}

fn shim(source: &str, libtorch: &Path) -> cc::Build {
    println!("cargo:rerun-if-changed={source}");
    println!("cargo:rerun-if-changed=src/guarded.h");
    let mut build = cc::Build::new();
    build.cpp(true).std("c++20").opt_level(0).warnings(false).file(source);
    build.includes(["include", "include/torch/csrc/api/include"].map(|folder| libtorch.join(folder)));
    build
}

/// Only Gloo's headers are used. Its code is inside libtorch, and must not be linked a second time.
fn compile_c10d(libtorch: &Path, gloo: &Path) {
    println!("cargo:rustc-cfg=has_gloo");
    println!("cargo:has_gloo=true");
    let mut build = shim("src/c10d/shim.cpp", libtorch);
    build.define("USE_DISTRIBUTED", None).define("USE_C10D_GLOO", None);
    build.flag("-idirafter").flag(gloo);
    if env::var_os("CARGO_FEATURE_NCCL").is_some() {
        // PyTorch's CUDA wheel installs these beside itself.
        let folders =
            ["../nvidia/nccl/include", "../nvidia/cu13/include", "../triton/backends/nvidia/include"];
        build.define("USE_C10D_NCCL", None).includes(folders.map(|folder| libtorch.join(folder)));
        // It lacks CCCL's, which are in the CUDA toolkit and in PyPI's nvidia-cuda-cccl.
        println!("cargo:rerun-if-env-changed=CUDA_HOME");
        let cuda = PathBuf::from(env::var_os("CUDA_HOME").unwrap_or("/usr/local/cuda".into()));
        build.includes(["include", "include/cccl"].map(|folder| cuda.join(folder)));
    }
    build.compile("spar_c10d");
}
