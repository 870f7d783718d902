//! The dashboard in a real browser.

use std::io::ErrorKind;

use spar_protocol::api::{Hello, Role, Welcome};

use crate::harness::Scratch;

#[test]
fn the_page_shows_the_run_and_keeps_names_as_text() {
    let scratch = Scratch::trained();
    let _server = scratch.spawn("spar-server --run run");
    let status = scratch.until("the server", |_| true);
    let hello = Hello { host: "<b>bold</b>".into(), ..Hello::new(Role::SelfPlay, "cpu") };

    // A worker is listed only for a few seconds after it was last heard, and a browser can be slow to start.
    let browse = || {
        scratch.client().post::<Welcome>("workers", &hello).unwrap();
        let mut browser = scratch.prepare("chromium");
        browser.env("HOME", scratch.path("")).args([
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--enable-logging=stderr",
        ]);
        browser.args(["--disable-background-networking", "--virtual-time-budget=3000", "--dump-dom"]);
        browser.arg(format!("http://{}/", scratch.address)).output()
    };
    if browse().is_err_and(|error| error.kind() == ErrorKind::NotFound)
        && std::env::var_os("SPAR_TEST_BROWSER").is_none()
    {
        return eprintln!("skipped: chromium is not installed");
    }
    let output = browse().unwrap();
    let (page, console) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(!console.contains("CONSOLE"), "{console}");
    assert!(
        page.contains("<title>spar tictactoe</title>")
            && page.contains(&format!("<dt>Steps</dt><dd>{}</dd>", status.step))
    );
    assert!(page.contains("<td>&lt;b&gt;bold&lt;/b&gt;</td>"), "{page}");
    assert_eq!(page.matches("<canvas").count(), 3);
    assert_eq!(page.matches("download=\"generation-").count() as u32, status.generation.0 + 1);
    assert!(page.contains(" distinct)"));
}
