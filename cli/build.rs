//! Links libtorch if the feature is on, and tells `spar_link::libtorch` in a user's crate whether it is.

use std::env;

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    println!("cargo:libtorch={}", cfg!(feature = "libtorch"));
    if cfg!(feature = "libtorch") {
        spar_link::libtorch();
    }
    // The tests of several ranks are ignored without Gloo.
    println!("cargo:rustc-check-cfg=cfg(has_gloo)");
    if env::var_os("DEP_SPAR_TORCH_HAS_GLOO").is_some() {
        println!("cargo:rustc-cfg=has_gloo");
    }
}
