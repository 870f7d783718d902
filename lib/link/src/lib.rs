//! Links a binary to libtorch. Call [`libtorch`] from the `build.rs` of any crate whose binaries or tests
//! use `spar-torch`, directly or not.

use std::{env, path::PathBuf};

/// Makes the crate's executables find libtorch at start-up, with its CUDA half if it has one.
///
/// It does nothing in a crate that depends on `spar` with `default-features = false`, which needs no libtorch.
///
/// tch's own linker flags do not reach its dependants. No symbol of `libtorch.so` is referenced, so the
/// linker would drop it, and CUDA would silently vanish with it.
pub fn libtorch() {
    // Cargo passes this from the build script of `spar` to those of its direct dependants.
    if env::var("DEP_SPAR_LIBTORCH").is_ok_and(|is_used| is_used == "false") {
        return;
    }
    println!("cargo:rerun-if-env-changed=LIBTORCH");
    if let Some(root) = env::var_os("LIBTORCH") {
        let lib = PathBuf::from(root).join("lib");
        // The name may be a link that now leads to another build.
        println!("cargo:rerun-if-changed={}", lib.display());
        let lib = lib.canonicalize().unwrap_or(lib);
        println!("cargo:rustc-link-arg=-Wl,-rpath,{}", lib.display());
    }
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        // New dtags make the path a RUNPATH, which LD_LIBRARY_PATH overrides on another host.
        println!("cargo:rustc-link-arg=-Wl,--enable-new-dtags,--no-as-needed,-ltorch,--as-needed");
    }
}
