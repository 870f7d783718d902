//! The manual's references are generated, and must be fresh. `SPAR_BLESS=1` writes them.

use std::{fmt::Write, fs};

use clap::{Arg, Command};
use serde_json::Value;
use spar_config::Config;

use crate::harness::{Scratch, in_repository, is_blessing};

fn expect_fresh(path: &str, generated: &str) {
    if is_blessing() {
        fs::write(in_repository(path), generated).unwrap();
    }
    assert!(
        fs::read_to_string(in_repository(path)).unwrap() == generated,
        "{path} is stale; run `make bless`"
    );
}

/// Every command that users can give, under its whole name.
pub fn commands() -> Vec<(String, Command)> {
    fn add(name: String, command: &Command, all: &mut Vec<(String, Command)>) {
        all.push((name.clone(), command.clone()));
        command.get_subcommands().for_each(|sub| add(format!("{name} {}", sub.get_name()), sub, all));
    }
    let mut all = Vec::new();
    for program in spar::programs() {
        let mut program = program.disable_help_subcommand(true);
        program.build();
        add(program.get_name().into(), &program, &mut all);
    }
    all
}

/// The values of a flag that takes only those on a list.
pub fn choices(arg: &Arg) -> Vec<String> {
    let values = arg.get_possible_values().into_iter().filter(|_| arg.get_action().takes_values());
    values.map(|value| value.get_name().to_owned()).collect()
}

fn cell(text: &str) -> String {
    text.replace('|', "\\|").replace('<', "&lt;").replace('\n', " ")
}

fn flag_row(arg: &Arg) -> String {
    let value = match (choices(arg), arg.get_value_names()) {
        _ if !arg.get_action().takes_values() => None,
        (choices, _) if !choices.is_empty() => Some(choices.join("\\|")),
        (_, names) => names.map(|names| names[0].to_string()),
    };
    let words = [
        arg.get_short().map(|short| format!("-{short},")),
        arg.get_long().map(|long| format!("--{long}")),
        value,
    ];
    let mut meaning = cell(&arg.get_help().map(ToString::to_string).unwrap_or_default());
    if let Some(default) = arg.get_default_values().first().filter(|_| arg.get_action().takes_values()) {
        write!(meaning, " [default: {}]", default.display()).unwrap();
    }
    let variable = arg.get_env().map(|name| format!("`{}`", name.display())).unwrap_or_default();
    format!("| `{}` | {meaning} | {variable} |\n", words.into_iter().flatten().collect::<Vec<_>>().join(" "))
}

#[test]
fn the_reference_of_commands_is_fresh() {
    let mut page =
        "# Commands\n\nThis page is generated from the programs' own help. Each also takes `--help`, and \
                    `--log-format text|json`\n(`SPAR_LOG_FORMAT`). A flag wins over its variable.\n"
            .to_owned();
    for (name, mut command) in commands() {
        let usage = command.render_usage().to_string().replace("Usage: ", "");
        write!(page, "\n## {name}\n\n{}.\n\n```text\n{usage}\n```\n", command.get_about().unwrap()).unwrap();
        if command.has_subcommands() {
            page += "\n| Command | Does |\n|---|---|\n";
        }
        for sub in command.get_subcommands() {
            let own = sub.get_name();
            let about = cell(&sub.get_about().unwrap().to_string());
            writeln!(page, "| [`{own}`](#{}-{own}) | {about} |", name.replace(' ', "-")).unwrap();
        }
        let is_own = |arg: &&Arg| !["help", "version", "log_format"].contains(&arg.get_id().as_str());
        let rows: String = command.get_arguments().filter(is_own).map(flag_row).collect();
        if !rows.is_empty() {
            write!(page, "\n| Argument | Meaning | Variable |\n|---|---|---|\n{rows}").unwrap();
        }
        command.get_after_help().iter().for_each(|help| write!(page, "\n```text\n{help}\n```\n").unwrap());
    }
    expect_fresh("docs/commands.md", &page);
}

pub fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

pub fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

/// A JSON schema in a few words, with `link` for each that has a name.
pub fn type_of(schema: &Value, link: fn(&str) -> String) -> String {
    if let Some(path) = schema["$ref"].as_str() {
        return link(path.rsplit('/').next().unwrap());
    }
    let plain = |kind: &Value| match (kind.as_str().unwrap(), &schema["additionalProperties"]) {
        ("array", _) => format!("list of {}", type_of(&schema["items"], link)),
        ("object", values @ Value::Object(_)) => format!("map of {}", type_of(values, link)),
        (kind, _) => kind.to_owned(),
    };
    let kinds: Vec<String> = match (&schema["enum"], &schema["type"]) {
        (Value::Array(names), _) => names.iter().map(Value::to_string).collect(),
        (_, kind @ Value::String(_)) => vec![plain(kind)],
        (_, kinds) => {
            items(kinds).map(plain).chain(items(&schema["oneOf"]).map(|one| type_of(one, link))).collect()
        }
    };
    let (null, others): (Vec<_>, Vec<_>) = kinds.into_iter().partition(|kind| kind == "null");
    [others, null].concat().join(" or ")
}

/// A schema's own fields, and those of its parts and variants.
pub fn fields(schema: &Value) -> Vec<(&String, &Value)> {
    entries(&schema["properties"])
        .chain(items(&schema["allOf"]).chain(items(&schema["oneOf"])).flat_map(fields))
        .collect()
}

/// What an operation takes or gives.
pub fn body_of(body: &Value, link: fn(&str) -> String) -> String {
    entries(&body["content"]).map(|(_, content)| type_of(&content["schema"], link)).collect()
}

fn meaning(schema: &Value) -> String {
    let own = [schema].into_iter().chain(items(&schema["oneOf"]).filter(|one| one["$ref"].is_string()));
    let text = own.filter_map(|schema| schema["description"].as_str().or(schema["summary"].as_str())).next();
    // A link of rustdoc's leads nowhere here.
    cell(text.unwrap_or_default()).replace("[`", "`").replace("`]", "`")
}

#[test]
fn the_reference_of_routes_is_fresh() {
    let scratch = Scratch::new();
    let _server = scratch.spawn("spar-server --run run --game tictactoe");
    scratch.until("the server", |_| true);
    let document: Value = scratch.client().get("openapi.json").unwrap();
    let link = |name: &str| format!("[{name}](#{})", name.to_lowercase());
    let mut page = "# Routes\n\nThis page is generated from `GET /api/v1/openapi.json`. [HTTP API](api.md) has the token, the \
                    limits and the errors.\n\n| Route | Does | Takes | Gives |\n|---|---|---|---|\n"
        .to_owned();
    for (path, methods) in entries(&document["paths"]) {
        for (method, operation) in entries(methods) {
            let queries = items(&operation["parameters"]).filter(|parameter| parameter["in"] == "query");
            let queries = queries.map(|parameter| format!("`?{}`", parameter["name"].as_str().unwrap()));
            let takes =
                queries.chain([body_of(&operation["requestBody"], link)]).collect::<Vec<_>>().join(" ");
            let gives = body_of(&operation["responses"]["200"], link);
            writeln!(
                page,
                "| `{} {path}` | {} | {} | {gives} |",
                method.to_uppercase(),
                meaning(operation),
                takes.trim()
            )
            .unwrap();
        }
    }
    page += "\n## Types\n";
    for (name, schema) in entries(&document["components"]["schemas"]) {
        write!(page, "\n### {name}\n\n{}", meaning(schema)).unwrap();
        for part in items(&schema["allOf"]).filter(|part| part["$ref"].is_string()) {
            write!(page, " It also has the fields of {}.", type_of(part, link)).unwrap();
        }
        if fields(schema).is_empty() {
            writeln!(page, " It is {}.", type_of(schema, link)).unwrap();
            continue;
        }
        page += "\n\n| Field | Type | Meaning |\n|---|---|---|\n";
        for (field, schema) in fields(schema) {
            writeln!(page, "| `{field}` | {} | {} |", type_of(schema, link), meaning(schema)).unwrap();
        }
    }
    expect_fresh("docs/routes.md", &page);
}

#[test]
fn the_reference_of_settings_is_fresh() {
    expect_fresh("docs/settings.toml", &Config::default().to_toml());
}
