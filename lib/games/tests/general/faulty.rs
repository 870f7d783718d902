//! A race for three players, into which the option `fault` plants one mistake.

use std::{
    fmt,
    sync::atomic::{AtomicUsize, Ordering},
};

use spar_games::*;

const PLAYERS: usize = 3;
const LEFT: usize = 0;
const RIGHT: usize = 1;
const GEOMETRY: Geometry =
    Geometry::placement(1, 2, 1).with_real_planes(1).with_flags(1).with_scalars(PLAYERS);

/// Stands in for a random number generator outside the state.
fn toss() -> usize {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    mix(CALLS.fetch_add(1, Ordering::Relaxed)) % 2
}

fn mix(seed: usize) -> usize {
    (seed + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40
}

/// A player chooses a side, and chance then chooses one. If they agree the player advances by 2, and otherwise by 1.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Race {
    fault: String,
    goal: usize,
    places: [usize; PLAYERS],
    seat: usize,
    chosen: Option<usize>,
    seed: usize,
}

impl Race {
    fn has(&self, fault: &str) -> bool {
        self.fault.split('+').any(|planted| planted == fault)
    }

    fn winner(&self) -> Option<usize> {
        self.places.iter().position(|&place| place >= self.goal)
    }

    /// Whether the fault is planted, and the mover is at least half way.
    fn has_late(&self, fault: &str) -> bool {
        self.has(fault) && 2 * self.places[self.seat] >= self.goal
    }
}

impl GeneralGame for Race {
    const NAME: &'static str = "race";

    fn setup(options: &mut Options) -> Result<Setup<Self>, SetupError> {
        let fault = options.get("fault", String::new())?;
        let goal = options.get("goal", 4)?;
        let seed = if fault == "random-start" { toss() } else { 0 };
        let start = Self { fault, goal, places: [0; PLAYERS], seat: 0, chosen: None, seed };
        let mut setup = Setup::new(start.clone(), PLAYERS, GEOMETRY)
            .with_returns(0.0, 1.0)
            .with_max_moves(options.get("cap", 1000)?)
            .with_symmetries(&[Symmetry::IDENTITY, Symmetry::MIRROR]);
        if start.has("no-symmetry") {
            setup = setup.with_symmetries(&[Symmetry::IDENTITY]);
        }
        if start.has("scores") {
            setup = setup.with_scores();
        }
        if start.has("meant") {
            setup = setup.with_one_sided_random_play();
        }
        Ok(if start.has("undeclared-chance") { setup } else { setup.with_chance() })
    }

    fn turn(&self) -> Turn {
        match (self.winner(), self.chosen) {
            (Some(_), _) => Turn::Over,
            (None, Some(_)) => Turn::Chance,
            (None, None) => Turn::Seat(self.seat + usize::from(self.has("seats-from-one"))),
        }
    }

    fn legal_actions(&self) -> impl IntoIterator<Item = usize> {
        match () {
            () if self.has_late("stuck") => vec![],
            () if self.has("illegal-candidate") => vec![LEFT],
            () if self.has("large-action") => vec![LEFT, 2],
            () => vec![LEFT, RIGHT],
        }
    }

    fn candidate_actions(&self) -> impl IntoIterator<Item = usize> {
        if self.has("illegal-candidate") { vec![RIGHT] } else { self.legal_actions().into_iter().collect() }
    }

    fn position_text(&self) -> Option<String> {
        self.has_late("unreadable-text").then(|| self.to_string())
    }

    fn training_start(&self, _: u64) -> Option<String> {
        self.has("unreadable-start").then(|| self.to_string())
    }

    fn chance_outcomes(&self) -> impl IntoIterator<Item = (usize, f32)> {
        match () {
            () if self.has_late("sum") => vec![(LEFT, 0.5), (RIGHT, 0.4)],
            () if self.has("negative") => vec![(LEFT, 1.5), (RIGHT, -0.5)],
            () if self.has("biased") => vec![(LEFT, 0.6), (RIGHT, 0.4)],
            () if self.has("drawn-early") => vec![(toss(), 1.0)],
            () => vec![(LEFT, 0.5), (RIGHT, 0.5)],
        }
    }

    fn play(&mut self, mut side: usize) {
        assert!(!self.has_late("panic"), "half way");
        let Some(chosen) = self.chosen.take() else {
            self.chosen = Some(side);
            return;
        };
        let mut step = 1;
        if self.has("random-move") {
            side = toss();
        }
        if self.has("seed") {
            step += self.seed % 2;
            self.seed = mix(self.seed + side);
        }
        self.places[self.seat] += step + usize::from(side == chosen);
        self.seat = (self.seat + 1) % PLAYERS;
    }

    fn returns(&self) -> Vec<f32> {
        let winner = if self.has("relative") { 0 } else { self.winner().unwrap() };
        let winner = (winner + usize::from(self.has("next-wins"))) % PLAYERS;
        let prize = if self.has("large-return") { 2.0 } else { 1.0 };
        let seats = if self.has("short-returns") { 2 } else { PLAYERS };
        (0..seats).map(|seat| if seat == winner { prize } else { 0.0 }).collect()
    }

    fn observe(&self, observation: &mut Observation<'_>) {
        let seen = if self.has("blind") { 1 } else { PLAYERS };
        let mut places = vec![0.0; PLAYERS + usize::from(self.has_late("growing"))];
        for (later, place) in places.iter_mut().enumerate().take(seen) {
            *place = self.places[(self.seat + later) % PLAYERS] as f32 / self.goal as f32;
        }
        places[0] += if self.has_late("nan") { f32::NAN } else { 0.0 };
        places[0] += if self.has("noise") { toss() as f32 } else { 0.0 };
        places[0] += f32::from(self.has("lopsided-scalar") && self.chosen == Some(LEFT));
        observation.set_scalars(&places);
        let Some(chosen) = self.chosen.filter(|_| !self.has("unmarked")) else { return };
        observation.set_bit(0, if self.has("lopsided-bit") { LEFT } else { chosen });
        observation.set_real(0, if self.has("lopsided-real") { LEFT } else { chosen }, 0.5);
        if !self.has("lopsided-flag") || chosen == LEFT {
            observation.set_flag(0);
        }
    }

    fn afterstate_seat(&self) -> Option<usize> {
        (!self.has("no-afterstates")).then_some(if self.has("afterstate-seat") { PLAYERS } else { self.seat })
    }

    fn adjudicate(&self) -> Option<Vec<f32>> {
        let verdict = self.has("verdict").then(|| vec![0.0; PLAYERS]);
        if self.has("large-verdict") { Some(vec![-1.0; PLAYERS]) } else { verdict }
    }

    fn action_name(&self, _: usize) -> Option<String> {
        (self.has("one-name") && self.chosen.is_some()).then(|| "toss".to_owned())
    }

    fn owner(&self, _: usize) -> Option<usize> {
        self.has("owner").then_some(PLAYERS)
    }

    fn heuristic(&self) -> Option<Vec<f32>> {
        self.has_late("late-heuristic").then(|| vec![0.0; PLAYERS])
    }

    fn transformed(&self, symmetry: Symmetry) -> Self {
        Self { chosen: self.chosen.map(|side| symmetry.square(side, GEOMETRY)), ..self.clone() }
    }

    fn picture(&self) -> Option<Picture> {
        match () {
            () if self.has("small-picture") => Some(Picture::grid(1, [Cell::EMPTY])),
            () if self.has("fourth-piece") => Some(Picture::grid(2, [Cell::EMPTY, Cell::piece(PLAYERS)])),
            () => None,
        }
    }
}

impl fmt::Display for Race {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {:?}", self.places, self.chosen)
    }
}
