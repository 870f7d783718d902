//! The dashboard as one file, with the answers to its requests inside it.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use spar_games::{Action, Rules};

use super::assets::{self, Asset};
use crate::{
    error::Result,
    export::{history, thinned},
    play::{self, Playthrough, Window},
    run::ServedRun,
};

const GAMES: u32 = 10;
/// Of a longer general game, the report holds only the end.
const MOVES: usize = 480;
const ROWS: u32 = 200;

/// The part that a report holds of a game with so many moves.
fn window(rules: &Rules, moves: usize) -> Window {
    let from = if rules.is_general { moves.saturating_sub(MOVES) } else { 0 };
    Window::new(rules, from, None)
}

/// By route, without the query. `upsets/N` stands for the `line` of the ladder's upset game N, from 0.
async fn snapshot(run: &ServedRun) -> Result<Value> {
    let store = run.store();
    let rules = run.rules();
    let games = run.view().games_with_returns(None, GAMES).await?;
    let ladder = store.ladder().await?;
    let mut answers = json!({
        "status": run.status().await?,
        "history": history(thinned(store, 500).await?),
        "events": store.events(ROWS).await?,
        "ladder": ladder,
        "matches": store.matches(ROWS).await?,
        "generations": store.lineage(None, ROWS, true).await?,
        "settings": run.config().settings(),
        "board": play::look(rules),
        "games": games,
    });
    for game in games {
        let window = window(rules, game.moves as usize);
        let line = play::stored_line(rules, &store.game(game.index).await?, window)?;
        answers[format!("games/{}", game.index)] = json!(line);
    }
    for (index, upset) in ladder.upset_games.iter().enumerate() {
        let actions = upset.moves.iter().copied().map(Action);
        let replay = Playthrough::of_actions(rules, actions, window(rules, upset.moves.len()))?;
        answers[format!("upsets/{index}")] = json!(replay.line(0));
    }
    Ok(answers)
}

/// A module in a data URL has no base against which `./api.js` could resolve, and an import map cannot match a
/// relative specifier there either. So the report's modules import one another by bare names with this prefix.
const MODULE_PREFIX: &str = "spar/";

fn data_url(asset: &Asset) -> String {
    let text = asset.text.replace(" from \"./", &format!(" from \"{MODULE_PREFIX}"));
    format!("data:{};base64,{}", asset.media_type.replace(' ', ""), STANDARD.encode(text))
}

pub(crate) async fn page(run: &ServedRun) -> Result<String> {
    let mut html = assets::page().text;
    let mut modules = json!({});
    for asset in assets::linked() {
        let path = &asset.path;
        let url = data_url(&asset);
        html = html.replace(&format!("=\"{path}\""), &format!("=\"{url}\""));
        if let Some(name) = path.strip_prefix("js/").filter(|&name| name != "main.js") {
            modules[format!("{MODULE_PREFIX}{name}")] = url.into();
        }
    }
    // Escaped, so that no name in the data can close the script element.
    let snapshot = snapshot(run).await?.to_string().replace('<', "\\u003c");
    let inside = format!(
        "<script type=\"importmap\">{}</script>\n<script type=\"application/json\" id=\"snapshot\">{snapshot}</script>",
        json!({"imports": modules})
    );
    Ok(html.replacen("<!-- snapshot -->", &inside, 1))
}
