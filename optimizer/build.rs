//! Links libtorch, if the feature is on.

fn main() {
    if cfg!(feature = "libtorch") {
        spar_link::libtorch();
    }
}
