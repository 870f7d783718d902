fn main() {
    spar_link::libtorch();
}
