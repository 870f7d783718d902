//! Links libtorch.

fn main() {
    spar_link::libtorch();
}
