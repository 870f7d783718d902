//! The built-in games. Each folder holds a game's rules, features, solver, file formats and default settings.

use std::sync::LazyLock;

use crate::{Game, GeneralGame, Rules, general::GeneralDefinition};

/// For each `folder: Game, ...;` declares the module and re-exports its games. The function has the visitor's method
/// called for each, in this order.
macro_rules! builtin_games {
    ($(#[$doc:meta])+ $function:ident($visitor:ident); $($folder:ident: $($game:ident),+;)+) => {
        $(
            pub mod $folder;
            pub use $folder::{$($game),+};
        )+

        $(#[$doc])+
        pub fn $function(visitor: &mut impl $visitor) {
            $($(visitor.visit::<$game>();)+)+
        }
    };
}

builtin_games! {
    /// Calls the visitor for each built-in [`Game`]. The first is the default game.
    visit_builtin(GameVisitor);
    reversi: Reversi8, Reversi6;
    connect_four: ConnectFour;
    tic_tac_toe: TicTacToe;
    gomoku: Gomoku15, Gomoku9;
    breakthrough: Breakthrough;
}

builtin_games! {
    /// Calls the visitor for each built-in [`GeneralGame`].
    visit_builtin_general(GeneralGameVisitor);
    pig: Pig2, Pig3;
    backgammon: Backgammon;
    game_2048: Game2048;
    reversi3: Reversi3;
    go: Go7, Go9, Go13, Go19;
    chess: Chess;
}

/// Something to do once for each of several games, with the game's type at hand.
pub trait GameVisitor {
    /// Called for game `G`.
    fn visit<G: Game>(&mut self);
}

/// The same for general games.
pub trait GeneralGameVisitor {
    /// Called for game `G`.
    fn visit<G: GeneralGame>(&mut self);
}

/// The rules of every built-in game, with its default options.
pub fn builtin_rules() -> Vec<Rules> {
    struct Collect(Vec<Rules>);

    impl GameVisitor for Collect {
        fn visit<G: Game>(&mut self) {
            self.0.push(Rules::of::<G>());
        }
    }

    impl GeneralGameVisitor for Collect {
        fn visit<G: GeneralGame>(&mut self) {
            let definition = GeneralDefinition::<G>::new("").expect("the default options are valid");
            self.0.push(Rules::new(definition).expect("a built-in game is within the limits"));
        }
    }

    // Setting up a general game takes memory that is never freed.
    static ALL: LazyLock<Vec<Rules>> = LazyLock::new(|| {
        let mut all = Collect(Vec::new());
        visit_builtin(&mut all);
        visit_builtin_general(&mut all);
        all.0
    });
    ALL.clone()
}
