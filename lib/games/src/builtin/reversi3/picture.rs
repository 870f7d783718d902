//! How the dashboard draws three-player Reversi. The discs come from `owner`, so it needs only its colours.

use crate::Look;

pub(super) const LOOK: Look = Look::STONES.with_board(0x2c7a55);
