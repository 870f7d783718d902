//! A run's directory: what is where, its locks, and how one is made safely.

mod file_system;
mod layout;
mod partial;
mod quarantine;

pub use file_system::expect_local_disk;
pub use layout::{DirIdentity, Folder, RunDir, begun_stages};
pub(crate) use layout::{STAGES_COPY, STAGES_FILE};
pub use partial::PartialDir;
pub use quarantine::new_quarantine;
pub(crate) use quarantine::set_aside;
