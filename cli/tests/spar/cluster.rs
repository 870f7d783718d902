//! Cluster files, and clusters whose ssh is a script. `tests/test_cluster.py` has real hosts.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::harness::{Output, Scratch, binary, wait_for};

const EXAMPLE: &str = include_str!("../../../docs/examples/cluster.toml");

fn command(scratch: &Scratch, rest: &str) -> String {
    format!("XDG_STATE_HOME={} spar cluster {rest}", scratch.path("state").display())
}

#[test]
fn a_dry_run_prints_the_commands_and_changes_nothing() {
    let scratch = Scratch::new();
    scratch.write("cluster.toml", EXAMPLE);
    let printed = scratch.succeed(&format!("SPAR_TOKEN=sesame {}", command(&scratch, "up --dry-run")));
    for expected in [
        "spar-server --run=./runs/big --listen=127.0.0.1:7750 --game=reversi --time=8h",
        " RANK=1 WORLD_SIZE=2 spar-optimizer --server=http://127.0.0.1:7750 --device=cuda:1 --gpu-memory=0.45",
        "LD_LIBRARY_PATH=/opt/libtorch/lib spar-server --join=http://127.0.0.1:7750 --listen=127.0.0.1:7751",
        " -R127.0.0.1:7751:127.0.0.1:",
        " -p2222 -T -- spar@cpu1 ",
    ] {
        assert!(printed.contains(expected), "{expected} in {printed}");
    }
    assert_eq!(scratch.succeed(&command(&scratch, "down --dry-run")).lines().count(), 3);

    scratch.write("cluster.toml", format!("\u{feff}tunnel = false\n{EXAMPLE}").replace('\n', "\r\n"));
    let direct = scratch.succeed(&command(&scratch, "up --dry-run"));
    assert!(direct.contains("--join=http://gpu1:7750 --listen=0.0.0.0:7751 --advertise=http://gpu2:7751"));
    assert!(!direct.contains(" -R") && !printed.contains("sesame") && !scratch.path("state").exists());
}

#[test]
fn a_wrong_file_names_its_line() {
    let scratch = Scratch::new();
    scratch.write("a $(b)", "");
    for (right, wrong, line, word) in [
        ("\"big\"", "\"../big\"", 1, "name"),
        ("\"reversi\"", "\"shogi\"", 2, "unknown game"),
        ("\"8h\"", "\"8\"", 3, "time"),
        ("retention.games", "retention.gamse", 4, "did you mean"),
        ("bin = \"spar/", "bni = \"spar/", 5, "bni"),
        ("\"gpu1\"", "\"-oProxyCommand=true\"", 8, "USER@HOST"),
        ("\"gpu1\"", "\"gpu1;true\"", 8, "USER@HOST"),
        ("\"cuda:1\"", "\"gpu\"", 11, "cuda:N"),
        ("threads = 8", "threads = 0", 12, "nonzero"),
        ("threads = 8", "devices = [\"cuda\"]", 12, "no GPU"),
        ("\"evaluator\"", "\"judge\"", 13, "judge"),
        ("\"gpu2\"", "\"gpu1\"", 17, "twice"),
        ("LD_LIBRARY_PATH", "SPAR_TOKEN", 18, "token"),
        ("role = \"inference\"", "role = \"server\"", 19, "one server"),
        ("role = \"inference\"", "role = \"optimizer\"", 19, "tunnel = false"),
        ("\"/usr/local/bin\"", "\"/usr\\nlocal\"", 24, "line of text"),
        ("2222", "", 23, ""),
        ("\"cuda:1\"", "\n\"gpu\"", 12, "cuda:N"),
        ("time = \"8h\"", "ssh_config = \"a $(b)\"", 3, "only letters"),
    ] {
        scratch.write("cluster.toml", EXAMPLE.replace(right, wrong));
        scratch.fail(&command(&scratch, "up --dry-run"), 2, &[&format!("cluster.toml:{line}: "), word]);
    }
}

#[test]
fn a_slip_in_the_settings_does_not_stop_down_but_a_damaged_record_of_the_hosts_stops_up() {
    let scratch = Scratch::new();
    scratch.write("cluster.toml", EXAMPLE.replace("retention.games", "retention.gamse"));
    assert_eq!(scratch.succeed(&command(&scratch, "down --dry-run")).lines().count(), 3);
    scratch.fail(&command(&scratch, "logs --role self-play --dry-run"), 2, &["selfplay"]);

    scratch.write("cluster.toml", EXAMPLE);
    fs::create_dir_all(scratch.path("state/spar/clusters/big")).unwrap();
    for (record, words) in [("{\"hosts\": [", "damaged"), ("{\"format\": 2}", "upgrade spar")] {
        scratch.write("state/spar/clusters/big/started.json", record);
        scratch.fail(&command(&scratch, "up --dry-run"), 1, &["started.json", words]);
    }
}

/// Runs the agent on this machine, after the script `login`. In place of forwarding, it runs the script `forward`.
const MOCK_SSH: &str = r#"
for argument; do
    case $argument in
        -V) exit ;;
        -Oforward) exec sh forward ;;
        -S*) socket=${argument#-S} ;;
        host*) host=$argument ;;
    esac
done
. ./login
[ -z "$socket" ] || touch "$socket"
read -r _
exec bin/spar-agent
"#;

/// A cluster of `host0`, `host1` and so on, whose roles are scripts. It is stopped when dropped.
struct MockCluster(Scratch);

impl MockCluster {
    fn new(hosts: usize) -> Self {
        let cluster = Self(Scratch::new());
        let host = |index| {
            let role = if index == 0 { "server" } else { "selfplay" };
            format!("[[host]]\nssh = \"host{index}\"\nroles = [{{ role = \"{role}\" }}]\n")
        };
        cluster
            .0
            .write("cluster.toml", format!("name = \"mock\"\n{}", (0..hosts).map(host).collect::<String>()));
        fs::create_dir(cluster.0.path("bin")).unwrap();
        // A copy, since an agent prefers the programs that are beside it.
        assert!(cluster.0.prepare("cp").arg(binary("spar-agent")).arg("bin").status().unwrap().success());
        cluster.program("ssh", MOCK_SSH);
        cluster.program("spar-server", "exec sleep 600");
        cluster.program("spar-selfplay", "exec sleep 600");
        cluster.0.write("login", "");
        cluster.0.write("forward", "");
        cluster
    }

    fn program(&self, name: &str, script: &str) {
        let path = self.0.path("bin").join(name);
        fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn run(&self, subcommand: &str) -> Output {
        let path = format!("PATH={}:/usr/bin:/bin", self.0.path("bin").display());
        self.0.run_with_input(&format!("{path} {}", command(&self.0, subcommand)), b"")
    }
}

impl Drop for MockCluster {
    fn drop(&mut self) {
        self.0.write("login", "");
        self.run("down");
    }
}

#[test]
fn at_most_eight_logins_and_tunnels_start_at_a_time() {
    let cluster = MockCluster::new(12);
    let count_logins =
        "touch $host.in; ls *.in >$host.seen; wc -l <$host.seen >>counts; sleep 0.3; rm $host.in";
    cluster.0.write("login", count_logins);
    let up = cluster.run("up");
    assert_eq!((up.code, up.stdout.matches(" running").count()), (0, 24), "{}", up.stdout);
    let counts: Vec<u32> = cluster.0.read("counts").lines().map(|count| count.parse().unwrap()).collect();
    assert!(counts.len() == 24 && counts.iter().all(|&count| count <= 8), "{counts:?}");
}

#[test]
fn a_dropped_login_is_tried_again_and_a_refused_one_is_not() {
    let cluster = MockCluster::new(2);
    let login = r#"
        echo >>$host.logins
        [ $host = host0 ] || echo "me@bastion: Permission denied (publickey)." >&2
        [ $(wc -l <$host.logins) = 3 ] || { echo "Connection closed by UNKNOWN port 65535" >&2; exit 255; }"#;
    cluster.0.write("login", login);
    let down = cluster.run("down");
    assert!(down.code == 1 && down.stderr.contains("not all is well on host1\n"), "{}", down.stderr);
    assert_eq!([cluster.0.read("host0.logins").len(), cluster.0.read("host1.logins").len()], [3, 1]);
}

#[test]
fn a_tunnel_that_restarts_during_up_fails_it_and_says_why() {
    let cluster = MockCluster::new(1);
    cluster.0.write("forward", "if mkdir failed; then echo port 7750 is taken >&2; exit 255; fi");
    let up = cluster.run("up");
    assert_eq!(up.code, 1);
    assert!(up.stdout.contains("restarting (restarts: 1): port 7750 is taken"), "{}", up.stdout);
    wait_for("it to recover", || {
        cluster.run("status").stdout.contains("running (restarts: 1)").then_some(())
    });
}

#[test]
fn a_role_that_has_only_just_restarted_is_not_called_running() {
    let cluster = MockCluster::new(1);
    cluster.program("spar-server", "if mkdir failed 2>/dev/null; then exit 1; fi; exec sleep 600");
    let up = cluster.run("up");
    assert!(up.code == 1 && up.stdout.contains("server  restarting (restarts: 1)"), "{}", up.stdout);
}

#[test]
fn a_role_may_open_as_many_files_as_the_hard_limit_allows() {
    let cluster = MockCluster::new(1);
    cluster.0.write("login", "ulimit -Sn 256; ulimit -Hn 1000");
    cluster.program("spar-server", "ulimit -Sn >limit; exec sleep 600");
    assert_eq!(cluster.run("up").code, 0);
    assert_eq!(cluster.0.read("limit"), "1000\n");
}
