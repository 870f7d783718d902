//! What a training step is, whichever library computes it.

pub(crate) mod interruption;
pub(crate) mod train_state;
pub(crate) mod update_rule;
