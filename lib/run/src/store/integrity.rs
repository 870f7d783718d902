//! Checks everything in the database but the games themselves, so that it stays quick enough for every start.

use sqlx::{AssertSqlSafe, Connection, SqliteConnection};

use super::{
    SampleCountRow, allowance,
    open::MIGRATOR,
    tables::{SMALL_TABLES, TableSpec, Value},
};
use crate::error::{Result, RunError};

/// Invariants across tables. Each row that a query returns describes a violation.
const RULES: [&str; 8] = [
    "SELECT 'the run has no record of itself' WHERE NOT EXISTS (SELECT * FROM run)",
    "SELECT 'there is no champion' WHERE NOT EXISTS (SELECT * FROM promotions)",
    "SELECT 'the run counts ' || games || ' games and ' || positions || ' positions, but the last game that is stored or recorded as pruned has other numbers'
     FROM run WHERE (games, positions) != (
         SELECT * FROM (SELECT id, position_end FROM games ORDER BY id DESC LIMIT 1)
         UNION ALL SELECT last_id, position_end FROM pruned_games UNION ALL SELECT 0, 0 ORDER BY 1 DESC LIMIT 1)",
    "SELECT 'config ' || revision || ' took over at a position that the run has not reached'
     FROM configs JOIN run WHERE configs.positions > run.positions",
    "SELECT 'generation ' || g.number || ' does not follow from the one before'
     FROM generations g LEFT JOIN generations p ON p.number = g.number - 1
     WHERE g.number > 0 AND (p.number IS NULL OR g.step < p.step OR g.samples < p.samples)",
    "SELECT 'generation ' || g.number || ' was published under a stale or unknown epoch'
     FROM generations g JOIN generations p ON p.number = g.number - 1
     WHERE g.epoch < p.epoch OR g.epoch > (SELECT coalesce(max(epoch), 0) FROM leases WHERE job = 'training')",
    "SELECT 'match ' || id || ' was played under an unknown epoch' FROM matches
     WHERE epoch > (SELECT coalesce(max(epoch), 0) FROM leases WHERE job = 'gate')",
    "SELECT 'generation ' || number || ' was a champion, but has been pruned' FROM generations
     WHERE pruned_ms > 0 AND number IN (SELECT generation FROM promotions)",
];

const INTEGRITY_CHECK: &str = "SELECT 'table ' || ?1 || ': ' || integrity_check FROM pragma_integrity_check(?1) WHERE integrity_check != 'ok'";
pub(crate) const FOREIGN_KEY_CHECK: &str =
    "SELECT count(*) || ' rows of ' || ?1 || ' refer to a missing row of ' || parent
                                 FROM pragma_foreign_key_check(?1) GROUP BY parent";
const RATINGS_CHECK: &str = "SELECT 'there are no ratings' WHERE NOT EXISTS (SELECT * FROM ratings)";

/// One thing that is wrong with the database.
#[derive(Clone, Debug)]
pub(crate) struct Problem {
    pub text: String,
    /// Whether it lies in a table that only records the past.
    pub is_in_history: bool,
}

/// Turns a check's result into problems. A query that fails from damage is a problem too; any other failure, such
/// as a full disk, is an error.
fn findings(checked: Result<Vec<String>>, is_in_history: bool) -> Result<Vec<Problem>> {
    let texts = match checked {
        Err(error) if error.is_damage() => vec![error.to_string()],
        checked => checked?,
    };
    Ok(texts.into_iter().take(10).map(|text| Problem { text, is_in_history }).collect())
}

/// Empty if nothing is wrong.
pub(crate) async fn check(db: &mut SqliteConnection) -> Result<Vec<Problem>> {
    let mut problems = findings(check_schema(db).await, false)?;
    for table in &SMALL_TABLES {
        problems.extend(findings(find_in(db, INTEGRITY_CHECK, table.name).await, table.is_history)?);
        problems.extend(findings(check_rows(db, table).await, table.is_history)?);
    }
    problems.extend(findings(find_in(db, INTEGRITY_CHECK, "ratings").await, true)?);
    problems.extend(findings(find(db, RATINGS_CHECK).await, true)?);

    // These read several tables, so they also fail for damage that has been found already.
    let mut across_tables = vec![(check_allowance(db).await, false)];
    for rule in RULES {
        across_tables.push((find(db, rule).await, false));
    }
    for table in &SMALL_TABLES {
        across_tables.push((find_in(db, FOREIGN_KEY_CHECK, table.name).await, table.is_history));
    }
    for (checked, is_in_history) in across_tables {
        if checked.is_ok() || problems.is_empty() {
            problems.extend(findings(checked, is_in_history)?);
        }
    }
    Ok(problems)
}

pub(crate) async fn find(db: &mut SqliteConnection, query: &'static str) -> Result<Vec<String>> {
    Ok(sqlx::query_scalar(query).fetch_all(db).await?)
}

/// Compares the schema with that of a new database of the same version. Users may have added to it.
async fn check_schema(db: &mut SqliteConnection) -> Result<Vec<String>> {
    const SCHEMA: &str =
        "SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL AND tbl_name != '_sqlx_migrations'";
    let select = "SELECT version, checksum FROM _sqlx_migrations WHERE success ORDER BY version";
    let applied: Vec<(i64, Vec<u8>)> = sqlx::query_as(select).fetch_all(&mut *db).await?;
    let known: Vec<_> = MIGRATOR.iter().take(applied.len()).collect();
    let expected: Vec<_> =
        known.iter().map(|migration| (migration.version, migration.checksum.to_vec())).collect();
    let rows: usize = sqlx::query("SELECT * FROM _sqlx_migrations").fetch_all(&mut *db).await?.len();
    if applied.is_empty() || applied != expected || rows != applied.len() {
        return Err(RunError::damaged("its list of migrations is not spar's"));
    }
    let mut new = SqliteConnection::connect("sqlite::memory:").await?;
    for migration in known {
        sqlx::raw_sql(migration.sql.clone()).execute(&mut new).await?;
    }
    let expected = find(&mut new, SCHEMA).await?;
    let found = find(db, SCHEMA).await?;
    let changed = expected.iter().filter(|statement| !found.contains(statement));
    Ok(changed
        .map(|statement| format!("the schema lacks `{}`", statement.lines().next().unwrap_or_default()))
        .collect())
}

/// Runs a query that takes a table's name.
pub(crate) async fn find_in(
    db: &mut SqliteConnection,
    query: &'static str,
    table: &str,
) -> Result<Vec<String>> {
    sqlx::query_scalar(query).bind(table).fetch_all(db).await.map_err(|error| in_table(table, error))
}

async fn check_rows(db: &mut SqliteConnection, table: &TableSpec) -> Result<Vec<String>> {
    let select = AssertSqlSafe(format!("SELECT * FROM {}", table.name));
    let is_sound = |row| Value::all_of(&row).map(|values| table.accepts(&values));
    let verdicts = sqlx::query(select).try_map(is_sound).fetch_all(db).await;
    let unsound =
        verdicts.map_err(|error| in_table(table.name, error))?.iter().filter(|&&is_sound| !is_sound).count();
    Ok(Vec::from_iter((unsound > 0).then(|| format!("{unsound} rows of {} cannot be read", table.name))))
}

/// Adds the table's name to the error's message.
fn in_table(name: &str, error: sqlx::Error) -> RunError {
    match RunError::from(error) {
        RunError::Damaged(message) => RunError::Damaged(format!("{message}, in table {name}")),
        other => RunError::Internal(format!("{other}, in table {name}")),
    }
}

/// Finds samples beyond the replay-ratio budget. With those, the optimizer would sit idle until self-play had made
/// up the excess.
async fn check_allowance(db: &mut SqliteConnection) -> Result<Vec<String>> {
    let select = "SELECT config, samples, (SELECT positions FROM run) AS positions FROM generations ORDER BY number DESC LIMIT 1";
    let SampleCountRow { config: revision, samples, positions } =
        sqlx::query_as(select).fetch_one(&mut *db).await?;
    let allowed = allowance(db, revision).await?.at(positions);
    let problem = format!("the newest generation's {samples} samples exceed the reuse limit of {allowed}");
    Ok(Vec::from_iter((samples > allowed).then_some(problem)))
}
