//! The part of a run that the dashboard reads. It is the same whether or not the run is training.

use std::sync::Arc;

use spar_api::GameInfo;
use spar_model::FileHash;
use spar_run::{Folder, RunDir, store::Store};
use spar_search::GameKind;

use crate::{
    error::{HttpError, Result, blocking},
    play::{AnalysisService, DemoGame, FinalReturns},
};

pub(crate) struct RunView {
    id: String,
    dir: RunDir,
    game: GameKind,
    store: Arc<Store>,
    analysis: Arc<AnalysisService>,
    demo_game: Arc<DemoGame>,
    final_returns: FinalReturns,
}

impl RunView {
    /// While the run `is_training` in this process, searches for the browser get only a share of a core.
    pub(super) async fn new(dir: RunDir, store: Store, game: GameKind, is_training: bool) -> Result<Self> {
        let id = store.summary().await?.id;
        let store = Arc::new(store);
        let analysis = Arc::new(AnalysisService::new(dir.clone(), game, is_training));
        let demo_game = Arc::new(DemoGame::new(store.clone(), game.rules, analysis.clone()));
        Ok(Self { id, dir, game, store, analysis, demo_game, final_returns: FinalReturns::new() })
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn dir(&self) -> &RunDir {
        &self.dir
    }

    pub fn game(&self) -> &GameKind {
        &self.game
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn analysis(&self) -> &AnalysisService {
        &self.analysis
    }

    pub fn demo_game(&self) -> Arc<DemoGame> {
        self.demo_game.clone()
    }

    /// The games below an index, newest first, with each seat's return.
    pub async fn games_with_returns(&self, before: Option<u64>, limit: u32) -> Result<Vec<GameInfo>> {
        let mut games = self.store.game_list(before, limit).await?;
        for game in &mut games {
            let returns = self.final_returns.of(&self.store, self.game.rules, game.index).await?;
            game.returns = returns.map(|returns| returns.to_vec());
        }
        Ok(games)
    }

    /// A stored file's bytes. `recover` is awaited only if the file should be there, and is missing or damaged.
    pub(super) async fn file(
        &self,
        folder: Folder,
        hash: FileHash,
        recover: impl Future<Output = Result<()>>,
    ) -> Result<Vec<u8>> {
        let read = || {
            let dir = self.dir.clone();
            blocking(move || Ok(dir.get_if_whole(folder, hash)?))
        };
        if let Some(bytes) = read().await? {
            return Ok(bytes);
        }
        match self.store.expects_file(hash).await? {
            None => return Err(HttpError::not_found(format_args!("file {hash}"))),
            Some(true) => recover.await?,
            Some(false) => {}
        }
        read().await?.ok_or_else(|| HttpError::stale(format!("file {hash} has been pruned or lost")))
    }
}
