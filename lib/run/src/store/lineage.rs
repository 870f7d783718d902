//! Generations with the evidence for each, a page at a time.

use spar_api::{Generation, LineageEntry};

use super::{Store, generations, matches};
use crate::error::Result;

impl Store {
    /// The generations below `before`, newest first. Those that were promoted by hand count as gated.
    pub async fn lineage(
        &self,
        before: Option<u32>,
        limit: u32,
        only_gated: bool,
    ) -> Result<Vec<LineageEntry>> {
        let ladder = self.ladder().await?;
        let mut db = self.snapshot().await?;
        let infos = generations::before(&mut db, before, limit, only_gated).await?;
        let Some(newest) = infos.first() else { return Ok(Vec::new()) };
        let span = [infos[infos.len() - 1].generation, newest.generation];
        let gates = matches::of_candidates(&mut db, span).await?;
        let select = "SELECT generation FROM promotions WHERE generation BETWEEN ? AND ? ORDER BY generation";
        let promoted: Vec<u32> =
            sqlx::query_scalar(select).bind(span[0].0).bind(span[1].0).fetch_all(&mut *db).await?;
        db.commit().await?;
        let gate = |of: Generation| gates.binary_search_by_key(&of, |gate| gate.candidate).ok();
        let rated = |of: Generation| ladder.generations.iter().find(|rated| rated.model.generation == of);
        let entries = infos.into_iter().map(|info| LineageEntry {
            gate: gate(info.generation).map(|index| gates[index].clone()),
            promoted: promoted.binary_search(&info.generation.0).is_ok(),
            elo: rated(info.generation).and_then(|rated| rated.elo),
            mean_return: rated(info.generation).and_then(|rated| rated.mean_return),
            info,
        });
        Ok(entries.collect())
    }
}
