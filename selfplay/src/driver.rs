//! Drives many searches on one thread: a leaf from each, one batch for each model, and round again.

use spar_encoding::{Answers, Batch, Geometry};
use spar_games::Position;
use spar_model::FileHash;
use spar_protocol::Inference;
use spar_search::{Conclusion, GameKind, Search, Settings, Step};

/// One move to be searched. It uses one model from start to end.
pub struct Task<'a> {
    /// An unfinished position.
    pub position: &'a Position,
    /// How to search it.
    pub settings: Settings,
    /// Seeds the search's noise.
    pub seed: u64,
    /// Whose move it is.
    pub model: FileHash,
}

/// The games at a driver's seats: training games, or those of a match.
pub trait Seats {
    /// The next move to search at a seat. None leaves it empty for this round.
    fn next_task(&mut self, seat: usize) -> Option<Task<'_>>;

    /// Takes the result of the seat's last task.
    fn conclude(&mut self, seat: usize, conclusion: Conclusion<'_>);
}

/// The leaves of one round that go to one model.
struct Group {
    model: FileHash,
    batch: Batch,
    seats: Vec<usize>,
}

/// A fixed number of seats, each with its own reusable search.
pub struct Driver {
    geometry: Geometry,
    /// With the model of the task under way.
    searches: Vec<(Box<dyn Search>, Option<FileHash>)>,
    groups: Vec<Group>,
    answers: Answers,
}

impl Driver {
    /// A driver with empty seats.
    pub fn new(game: &GameKind, seats: usize) -> Self {
        let searches = (0..seats).map(|_| (game.new_search(), None)).collect();
        Self { geometry: game.rules.geometry, searches, groups: Vec::new(), answers: Answers::default() }
    }

    /// Advances every seat by one evaluation, and returns how many there were: 0 once all seats are empty.
    /// After an error the driver must not be used again.
    pub fn round(&mut self, seats: &mut impl Seats, inference: &mut dyn Inference) -> anyhow::Result<usize> {
        (0..self.searches.len()).for_each(|seat| self.gather(seat, seats));
        let mut evaluations = 0;
        for group in self.groups.iter_mut().filter(|group| !group.seats.is_empty()) {
            inference.evaluate(group.model, &group.batch, &mut self.answers)?;
            evaluations += group.seats.len();
            for (seat, answer) in group.seats.drain(..).zip(self.answers.iter()) {
                self.searches[seat].0.answer(answer);
            }
            group.batch.clear();
        }
        Ok(evaluations)
    }

    /// Takes one leaf from a seat, concluding and starting searches on the way as needed.
    fn gather(&mut self, seat: usize, seats: &mut impl Seats) {
        let (search, under_way) = &mut self.searches[seat];
        loop {
            if let Some(model) = *under_way {
                let group = group_for(&mut self.groups, model, self.geometry);
                match search.next_leaf(&mut group.batch) {
                    Step::Leaf => return group.seats.push(seat),
                    Step::Waiting => continue,
                    Step::Done => seats.conclude(seat, search.conclude()),
                }
                *under_way = None;
            }
            let Some(task) = seats.next_task(seat) else { return };
            search.start(task.position, task.settings, task.seed);
            *under_way = Some(task.model);
        }
    }
}

/// An empty group is taken over, so that there are never more groups than models in use at once.
fn group_for(groups: &mut Vec<Group>, model: FileHash, geometry: Geometry) -> &mut Group {
    let own = groups.iter().position(|group| group.model == model);
    let index = own.or_else(|| groups.iter().position(|group| group.seats.is_empty())).unwrap_or_else(|| {
        groups.push(Group { model, batch: Batch::new(geometry), seats: Vec::new() });
        groups.len() - 1
    });
    groups[index].model = model;
    &mut groups[index]
}
