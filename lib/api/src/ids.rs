//! The numeric ids, each a type of its own so that they cannot be mixed up.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

macro_rules! ids {
    ($($(#[$doc:meta])+ $name:ident($type:ty);)+) => {$(
        $(#[$doc])+
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
        pub struct $name(pub $type);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )+};
}

ids! {
    /// A worker's id. The server issues it when a process joins, and never reuses it within the run.
    WorkerId(u32);
    /// The number of a published model. Generation 0 is the untrained one.
    Generation(u32);
    /// A lease's fencing token. It rises whenever the lease is granted anew, and writes under an earlier one are refused.
    Epoch(u32);
    /// The number of a match.
    MatchId(u32);
}
