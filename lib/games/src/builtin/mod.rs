//! The built-in games. Each folder holds a game's rules, features, solver, file formats and default settings.

use crate::{Game, Rules};

/// For each `folder: Game, ...;` declares the module, re-exports its games and registers them, in this order.
macro_rules! builtin_games {
    ($($folder:ident: $($game:ident),+;)+) => {
        $(
            pub mod $folder;
            pub use $folder::{$($game),+};
        )+

        /// Calls the visitor for each built-in game. The first is the default game.
        pub fn visit_builtin(visitor: &mut impl GameVisitor) {
            $($(visitor.visit::<$game>();)+)+
        }
    };
}

builtin_games! {
    reversi: Reversi8, Reversi6;
    connect_four: ConnectFour;
    tic_tac_toe: TicTacToe;
    gomoku: Gomoku15, Gomoku9;
    breakthrough: Breakthrough;
}

/// Something to do once for each of several games, with the game's type at hand.
pub trait GameVisitor {
    /// Called for game `G`.
    fn visit<G: Game>(&mut self);
}

/// The rules of every built-in game.
pub fn builtin_rules() -> Vec<Rules> {
    struct Collect(Vec<Rules>);
    impl GameVisitor for Collect {
        fn visit<G: Game>(&mut self) {
            self.0.push(Rules::of::<G>());
        }
    }
    let mut all = Collect(Vec::new());
    visit_builtin(&mut all);
    all.0
}
