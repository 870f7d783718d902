//! What a valid row of each table looks like. The integrity check and the salvage both judge rows by this.

use serde::de::DeserializeOwned;
use spar_api::{EventKind, Job, LadderRound, MatchResult, Parent, Role, RunState, TrainingReport, Verdict};
use spar_config::Config;
use spar_model::FileHash;
use sqlx::{Row, TypeInfo, ValueRef, sqlite::SqliteRow};

use super::Figures;

/// A value as SQLite stores it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Null,
    Integer(i64),
    Real(f64),
    /// Damage may have left bytes that are not UTF-8.
    Text(Vec<u8>),
    Blob(Vec<u8>),
}

impl Value {
    pub fn all_of(row: &SqliteRow) -> sqlx::Result<Vec<Self>> {
        let value = |column: usize| {
            let raw = row.try_get_raw(column)?;
            Ok(match raw.type_info().name() {
                _ if raw.is_null() => Self::Null,
                "INTEGER" => Self::Integer(row.try_get(column)?),
                "REAL" => Self::Real(row.try_get(column)?),
                "TEXT" => Self::Text(row.try_get(column)?),
                _ => Self::Blob(row.try_get(column)?),
            })
        };
        (0..row.len()).map(value).collect()
    }
}

#[derive(Clone, Copy)]
enum Column {
    /// An id that the server reads as 32 bits and may count on from.
    Id,
    /// A count, or a time in milliseconds.
    Count,
    Integer,
    Seconds,
    Text(fn(&str) -> bool),
    Blob,
    Nullable(&'static Self),
}

use Column::{Blob, Count, Id, Integer, Nullable, Seconds, Text};

const ANY_TEXT: Column = Text(|_| true);
const HASH: Column = Text(|text| text.parse::<FileHash>().is_ok());
const THREE_CENTURIES: f64 = 1e10;

fn is_json<T: DeserializeOwned>(text: &str) -> bool {
    serde_json::from_str::<T>(text).is_ok()
}

/// Every key of a config has a default, so any JSON object would pass for one. The allowance is read in SQL.
fn is_config(text: &str) -> bool {
    let json: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
    let read_in_sql = [&json["replay"]["reuse"], &json["ladder"]["pairs"], &json["ladder"]["simulations"]];
    read_in_sql.iter().all(|value| value.is_number()) && is_json::<Config>(text)
}

impl Column {
    fn accepts(self, value: &Value) -> bool {
        match (self, value) {
            (Nullable(_), Value::Null) | (Integer, Value::Integer(_)) | (Blob, Value::Blob(_)) => true,
            (Nullable(column), value) => column.accepts(value),
            (Id, Value::Integer(id)) => (0..1 << 31).contains(id),
            (Count, Value::Integer(count)) => (0..1 << 53).contains(count),
            // SQLite stores a whole number of seconds as an integer.
            (Seconds, &Value::Integer(seconds)) => self.accepts(&Value::Real(seconds as f64)),
            (Seconds, Value::Real(seconds)) => (0.0..THREE_CENTURIES).contains(seconds),
            (Text(is_valid), Value::Text(bytes)) => str::from_utf8(bytes).is_ok_and(is_valid),
            _ => false,
        }
    }
}

pub(crate) struct TableSpec {
    pub name: &'static str,
    /// Whether it only records the past, so that training and the choice of champion can do without it.
    pub is_history: bool,
    columns: &'static [Column],
}

impl TableSpec {
    pub fn accepts(&self, row: &[Value]) -> bool {
        row.len() == self.columns.len()
            && self.columns.iter().zip(row).all(|(column, value)| column.accepts(value))
    }
}

pub(crate) const GAMES: TableSpec = TableSpec {
    name: "games",
    is_history: false,
    columns: &[
        Count,
        Nullable(&Id),
        Nullable(&Count),
        Nullable(&Id),
        Nullable(&ANY_TEXT),
        Count,
        Integer,
        Count,
        Count,
        Id,
        Blob,
    ],
};

/// The tables that stay small however many games there are. No row fits two of them.
///
/// `ratings` is fitted afresh at each start, and `pruned_numbers` matters only to workers of the same run id.
pub(crate) const SMALL_TABLES: [TableSpec; 11] = [
    TableSpec {
        name: "run",
        is_history: false,
        columns: &[
            Id,
            Text(|id| id.bytes().all(|byte| byte.is_ascii_alphanumeric())),
            Text(|state| RunState::from_name(state).is_some()),
            ANY_TEXT,
            Count,
            Count,
            Count,
            Count,
            Nullable(&Text(is_json::<Parent>)),
        ],
    },
    TableSpec { name: "configs", is_history: false, columns: &[Id, Text(is_config), Count, Count, Count] },
    TableSpec {
        name: "workers",
        is_history: false,
        columns: &[
            Id,
            Text(|role| Role::from_name(role).is_some()),
            ANY_TEXT,
            ANY_TEXT,
            Nullable(&Id),
            Nullable(&ANY_TEXT),
            Id,
            Count,
        ],
    },
    TableSpec {
        name: "generations",
        is_history: false,
        columns: &[
            Id,
            HASH,
            Nullable(&HASH),
            Id,
            Id,
            Count,
            Count,
            Count,
            Count,
            Text(is_json::<TrainingReport>),
            Count,
            Nullable(&Count),
            Seconds,
        ],
    },
    TableSpec { name: "pruned_games", is_history: false, columns: &[Count; 4] },
    TableSpec {
        name: "leases",
        is_history: false,
        columns: &[Text(|job| Job::from_name(job).is_some()), Id, Id],
    },
    TableSpec {
        name: "promotions",
        is_history: false,
        columns: &[Id, Id, Nullable(&Id), Count, Nullable(&Id)],
    },
    TableSpec {
        name: "matches",
        is_history: true,
        columns: &[
            Id,
            Id,
            Id,
            Id,
            Nullable(&Text(|verdict| Verdict::from_name(verdict).is_some())),
            Nullable(&Text(is_json::<MatchResult>)),
            Count,
            Nullable(&Count),
        ],
    },
    TableSpec {
        name: "rounds",
        is_history: true,
        columns: &[Id, Id, Id, Text(is_json::<LadderRound>), Count],
    },
    TableSpec {
        name: "events",
        is_history: true,
        columns: &[Id, Text(|kind| EventKind::from_name(kind).is_some()), ANY_TEXT, Count, Seconds, Count],
    },
    TableSpec {
        name: "readings",
        is_history: true,
        columns: &[Id, Text(is_json::<Figures>), Count, Seconds, Count],
    },
];
