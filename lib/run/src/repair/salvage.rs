//! Copies every sound row of a damaged database into a new one.

use spar_config::Config;
use spar_games::{Player, Rules};
use sqlx::{AssertSqlSafe, SqliteConnection};

use super::pages::Pages;
use crate::{
    error::Result,
    store::{
        records::RecordRow,
        tables::{GAMES, SMALL_TABLES, TableSpec, Value},
    },
};

/// The configs that can be read, newest first.
pub(super) fn configs(pages: &Pages) -> Vec<Config> {
    let is_config =
        |row: &[Value]| SMALL_TABLES.iter().any(|table| table.name == "configs" && table.accepts(row));
    let parse = |row: Vec<Value>| match &row[..2] {
        [Value::Integer(revision), Value::Text(json)] => {
            Some((*revision, serde_json::from_slice(json).ok()?))
        }
        _ => None,
    };
    let mut configs: Vec<(i64, Config)> =
        pages.rows().filter(|row| is_config(row)).filter_map(parse).collect();
    configs.sort_by_key(|(revision, _)| -revision);
    configs.into_iter().map(|(_, config)| config).collect()
}

pub(super) async fn copy_rows(pages: &Pages, db: &mut SqliteConnection, rules: &Rules) -> Result<()> {
    for mut row in pages.rows() {
        if let Some(table) = SMALL_TABLES.iter().find(|table| table.accepts(&row)) {
            insert(db, table, row).await?;
        } else if GAMES.accepts(&row) && replay(&mut row, rules).is_some() {
            insert(db, &GAMES, row).await?;
        }
    }
    Ok(())
}

/// Fills in the columns that follow from a game's record. None unless the record is whole.
fn replay(row: &mut [Value], rules: &Rules) -> Option<()> {
    use Value::{Blob, Integer};
    let [Integer(id), _, _, _, _, moves, result, Integer(position_end), _, Integer(format), Blob(bytes)] =
        row
    else {
        return None;
    };
    let stored = RecordRow {
        id: *id as u64,
        position_end: *position_end as u64,
        format: *format as u32,
        bytes: bytes.clone(),
    };
    let record = stored.decode().ok()?;
    let (_, outcome) = record.replay(rules, |_, _| ()).ok()?;
    *moves = Integer(record.moves.len() as i64);
    *result = Integer(outcome.value_for(Player::First) as i64);
    Some(())
}

/// A row that breaks a constraint of its table is left out.
async fn insert(db: &mut SqliteConnection, table: &TableSpec, row: Vec<Value>) -> Result<()> {
    let parameters = vec!["?"; row.len()].join(", ");
    let mut insert =
        sqlx::query(AssertSqlSafe(format!("INSERT OR IGNORE INTO {} VALUES ({parameters})", table.name)));
    for value in row {
        insert = match value {
            Value::Null => insert.bind(None::<i64>),
            Value::Integer(integer) => insert.bind(integer),
            Value::Real(real) => insert.bind(real),
            Value::Text(text) => insert.bind(String::from_utf8_lossy(&text).into_owned()),
            Value::Blob(bytes) => insert.bind(bytes),
        };
    }
    insert.execute(db).await?;
    Ok(())
}
