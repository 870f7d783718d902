//! Every name that a program may rely on is a line of `released/interface.txt`. Lines are added, and never removed.

use std::{
    collections::BTreeSet,
    fs,
    io::{Read, Write},
    net::TcpStream,
};

use serde_json::Value;
use spar_api::History;
use spar_config::Config;

use crate::{
    harness::{LINE, Scratch, in_repository, is_blessing, wait_for},
    reference::{body_of, choices, commands, entries, fields, items, type_of},
    released::{copy_of, releases},
};

const SNAPSHOT: &str = "cli/tests/released/interface.txt";

fn command_lines(names: &mut BTreeSet<String>) {
    for (name, command) in commands() {
        names.insert(format!("command {name}"));
        for arg in command.get_arguments().filter(|arg| arg.get_id() != "help") {
            let own = arg
                .get_long()
                .map_or_else(|| format!("#{}", arg.get_index().unwrap()), |long| format!("--{long}"));
            let details = (choices(arg).into_iter().map(|choice| format!(" = {choice}")))
                .chain(arg.get_short().map(|short| format!(" as -{short}")))
                .chain(arg.get_all_aliases().into_iter().flatten().map(|alias| format!(" as --{alias}")))
                .chain(arg.get_env().map(|variable| format!(" as ${}", variable.display())))
                .chain([if arg.is_required_set() { String::new() } else { " is optional".into() }])
                .chain([String::new()]);
            names.extend(details.map(|detail| format!("command {name} {own}{detail}")));
        }
    }
}

fn routes(document: &Value, names: &mut BTreeSet<String>) {
    for (path, methods) in entries(&document["paths"]) {
        for (method, operation) in entries(methods) {
            let route = format!("route {} {path}", method.to_uppercase());
            let bodies = [&operation["requestBody"], &operation["responses"]["200"]];
            let [takes, gives] = bodies.map(|body| body_of(body, str::to_owned));
            names.insert(format!("{route} ({takes}) -> ({gives})"));
            let queries = items(&operation["parameters"]).filter(|parameter| parameter["in"] == "query");
            names.extend(queries.map(|parameter| format!("{route}?{}", parameter["name"].as_str().unwrap())));
        }
    }
    for (name, schema) in entries(&document["components"]["schemas"]) {
        names.extend(items(&schema["enum"]).map(|value| format!("type {name} = {value}")));
        names.extend(
            fields(schema)
                .iter()
                .map(|(field, own)| format!("type {name}.{field}: {}", type_of(own, str::to_owned))),
        );
    }
}

fn keys(path: &str, json: &Value, names: &mut BTreeSet<String>) {
    items(json).for_each(|item| keys(&format!("{path}[]"), item, names));
    for (key, value) in entries(json) {
        names.insert(format!("{path}.{key}"));
        keys(&format!("{path}.{key}"), value, names);
    }
}

/// `spar status --json` is the route's own type.
fn printed_json(scratch: &Scratch, names: &mut BTreeSet<String>) {
    scratch.write("line.txt", &LINE[..4]);
    scratch.write("small", Scratch::with_model("reversi6").read_bytes("model"));
    // The same position with two different best moves, so that a mistake is certain.
    scratch.write(
        "wrong.obf",
        format!(
            "{0}X; D3:-2; C4:-2; F5:-2; E6:+2;\n{0}X; D3:+2; C4:-2; F5:-2; E6:-2;\n",
            format!("{0}OX------XO{0} ", "-".repeat(27))
        ),
    );
    scratch.write("end.obf", format!("-O{} X;\n", "X".repeat(62)));
    for line in [
        "check --run run",
        "match random greedy --pairs 1",
        "tournament random greedy --pairs 1",
        "analyze small line.txt --sims 1",
        "exam run wrong.obf --sims 0 --no-solver",
        "solve end.obf",
        "compare run run --pairs 1 --sims 0",
    ] {
        let command = line.split(' ').next().unwrap();
        keys(&format!("json spar {command} "), &scratch.json(&format!("spar {line} --json")), names);
    }
}

fn metrics(scratch: &Scratch, names: &mut BTreeSet<String>) {
    let scrape = || {
        let mut stream = TcpStream::connect(&scratch.address).unwrap();
        let mut page = String::new();
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut page).unwrap();
        ["queue_wait", "opening_variety", "device_busy"]
            .iter()
            .all(|late| page.contains(late))
            .then_some(page)
    };
    let page = wait_for("the metrics that need a run at work", scrape);
    names.extend(page.lines().filter_map(|line| Some(format!("metric {}", line.strip_prefix("# TYPE ")?))));
    let History { series } = scratch.client().get("history").unwrap();
    names
        .extend(series.keys().filter(|name| !name.starts_with("busy/")).map(|name| format!("series {name}")));
}

#[test]
fn no_released_name_is_gone_and_every_new_one_is_listed() {
    let mut names = BTreeSet::new();
    let scratch = copy_of(&releases()[0]);
    command_lines(&mut names);
    names.extend(Config::default().settings().into_iter().map(|setting| format!("setting {}", setting.key)));
    names.extend(spar::Registry::builtin().names().map(|game| format!("game {game}")));
    printed_json(&scratch, &mut names);
    let _roles = ["spar-server --run run", "spar-selfplay --threads 1"].map(|line| scratch.spawn(line));
    scratch.until("the server", |_| true);
    metrics(&scratch, &mut names);
    routes(&scratch.client().get("openapi.json").unwrap(), &mut names);

    let listed: BTreeSet<String> =
        fs::read_to_string(in_repository(SNAPSHOT)).unwrap().lines().map(String::from).collect();
    let gone: Vec<_> = listed.difference(&names).collect();
    assert!(gone.is_empty(), "programs may rely on these, so they must stay: {gone:#?}");
    if is_blessing() {
        return fs::write(
            in_repository(SNAPSHOT),
            names.into_iter().map(|line| line + "\n").collect::<String>(),
        )
        .unwrap();
    }
    let new: Vec<_> = names.difference(&listed).collect();
    assert!(new.is_empty(), "these will be promises; if they are named well, run `make bless`: {new:#?}");
}
