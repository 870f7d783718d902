//! Links libtorch, and rebuilds when a file is added to the embedded dashboard.

fn main() {
    println!("cargo:rerun-if-changed=dashboard");
    if cfg!(feature = "libtorch") {
        spar_link::libtorch();
    }
}
