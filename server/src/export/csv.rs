//! The curves as CSV, one figure to a row.

use std::{
    io::Write,
    time::{Duration, UNIX_EPOCH},
};

use anyhow::Result;
use spar_run::store::{Point, Store, Track};

const HEADER: &[u8] = b"time,seconds,step,metric,value\n";

/// A host's name comes only inside a metric's, after `busy/`, so no spreadsheet takes a cell for a formula.
fn rows(points: &[Point]) -> Result<Vec<u8>> {
    let mut rows = csv::Writer::from_writer(Vec::new());
    for point in points {
        let time = humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(point.created_ms))
            .to_string();
        for (name, value) in &point.figures {
            rows.serialize((&time, point.seconds, point.step, name, value))?;
        }
    }
    Ok(rows.into_inner()?)
}

pub(crate) fn table(points: &[Point]) -> Result<Vec<u8>> {
    Ok([HEADER, &rows(points)?].concat())
}

/// Every point, a page at a time.
pub(crate) async fn write_all(store: &Store, out: &mut dyn Write) -> Result<()> {
    out.write_all(HEADER)?;
    for track in Track::ALL {
        let mut points = store.points_after(track, 0).await?;
        while let Some(last) = points.last() {
            out.write_all(&rows(&points)?)?;
            points = store.points_after(track, last.key).await?;
        }
    }
    Ok(())
}
