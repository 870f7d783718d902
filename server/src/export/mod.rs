//! A run's figures, in the forms that pages and other tools read.

pub(crate) mod csv;
pub(crate) mod prometheus;

pub(crate) mod tensorboard;

use spar_api::History;
use spar_run::store::{Point, Store, Track};

use crate::error::Result;

/// The points of every track, thinned to about `limit` each.
pub(crate) async fn thinned(store: &Store, limit: u32) -> Result<Vec<Point>> {
    let mut points = Vec::new();
    for track in Track::ALL {
        points.extend(store.points(track, limit).await?);
    }
    Ok(points)
}

pub(crate) fn history(points: Vec<Point>) -> History {
    let mut history = History::default();
    for point in points {
        for (name, value) in point.figures {
            let series = history.series.entry(name).or_default();
            series.seconds.push(point.seconds);
            series.values.push(value as f32);
        }
    }
    history
}
