//! What is measured. Each round runs the work and then its baseline, and checks what both did.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::measure::{Sample, count, medians, row, sample};
use crate::place::{AUTHOR, BINARY, Place};
use crate::repository::{self, NAME, TARGET, UNTRACKED};

const TASK: &str = "Fix the rounding of vouchers in cartTotal";
const SMALL: usize = 50;
const LARGE: usize = 100_000;
const SEARCH_LIMIT: Duration = Duration::from_secs(10);
const NODE: &str = "`node -e 0`";
const STATUS: &str = "`git status -uall`";

/// Measures start-up, beside that of Node.
pub fn version(place: &Place, scale: usize) {
    if scale > 1 {
        return;
    }
    let [ours, node] = medians(|| {
        let ran = sample(&mut place.command(&place.at(""), BINARY, &["--version"]), "");
        assert_eq!(ran.stdout.trim(), env!("CARGO_PKG_VERSION"));
        [ran.time, node(place)]
    });
    row(("`--version`", ours), (NODE, node), Some(0.1));
}

/// Measures one decision in a small repository, beside the start-up of Node.
pub fn small_decision(place: &Place, scale: usize) {
    let repo = repository::with_files(place, SMALL * scale);
    let [ours, node] = medians(|| [decide(place, &repo), node(place)]);
    row((&format!("A decision, {} files", SMALL * scale), ours), (NODE, node), Some(0.5));
}

/// Measures one decision in a large repository, beside `git status`.
pub fn large_decision(place: &Place, scale: usize) {
    let repo = repository::with_files(place, LARGE * scale);
    let [ours, git] = medians(|| [decide(place, &repo), status(place, &repo)]);
    row((&format!("A decision, {} files", count(LARGE * scale)), ours), (STATUS, git), Some(1.3));
    if scale == 1 {
        let repo = repository::flat(place, LARGE);
        let [ours, git] = medians(|| [decide(place, &repo), status(place, &repo)]);
        row(("The same in 500 folders at the top", ours), (STATUS, git), Some(1.3));
    }
}

/// Measures the hook at the stop of a turn that changed nothing, beside `git status`.
pub fn hook(place: &Place, scale: usize) {
    if scale > 1 {
        return;
    }
    for files in [SMALL * 10, LARGE] {
        let repo = repository::with_files(place, files);
        let settings = repo.join("dev-agent.toml");
        fs::write(&settings, "[[checks]]\nname = 'test'\nrun = 'true'\n").unwrap();
        let call = |args: &[&str]| {
            let ran = sample(&mut place.command(&repo, BINARY, args), "{}");
            assert_eq!(ran.stdout, "");
            ran.time
        };
        sample(&mut place.command(&repo, BINARY, &["hook", "install", "claude"]), "");
        call(&["hook", "prompt"]);
        let allowance = |status: Duration| status + Duration::from_millis(20) / 3;
        let [ours, git] = medians(|| [call(&["hook", "stop"]), allowance(status(place, &repo))]);
        let work = format!("A hook's stop with no change, {} files", count(files));
        row((&work, ours), (&format!("{STATUS} and 6.7 ms"), git), Some(3.0));
        fs::remove_file(settings).unwrap();
    }
}

/// Measures a whole step loop with an instant agent, with and without proof.
pub fn five_steps(place: &Place, scale: usize) {
    let repo = repository::with_files(place, SMALL * scale);
    let time_with =
        |flags: &[&str]| step_loop(place, &repo, &[&["--check", "true"], flags].concat()).0.time;
    let [bare, proven, node] =
        medians(|| [time_with(&["--no-proof"]), time_with(&[]), node(place)]);
    let work = format!("A five-step run, {} files", SMALL * scale);
    row((&format!("{work}, `--no-proof`"), bare), (NODE, node), Some(4.0));
    row((&format!("{work}, with proof"), proven), (NODE, node), Some(6.0));
}

/// One instant check, timed by the journal, in a home that has stores of credentials to hide.
pub fn sandbox(place: &Place, scale: usize) {
    if scale > 1 {
        return;
    }
    let repo = repository::with_files(place, SMALL);
    for store in [".ssh", ".aws", ".config/gh"] {
        fs::create_dir_all(place.at(store)).unwrap();
    }
    let check = |flags: &[&str]| {
        let (_, journal) =
            step_loop(place, &repo, &[&["--check", "true", "--no-proof"], flags].concat());
        let [check] = effects(&journal, "check");
        check.time
    };
    let [confined, free] = medians(|| [check(&[]), check(&["--no-sandbox"])]);
    row(("A check in the sandbox", confined), ("`--no-sandbox`", free), None);
}

/// Measures a search and the snapshots in a large repository. Neither is a command of its own, so
/// each is timed by the journal of a whole loop. That works in place, so that a snapshot is of one
/// tree, as the baseline is.
pub fn search_and_snapshots(place: &Place, scale: usize) {
    let repo = repository::with_files(place, LARGE * scale);
    let mut peak = 0;
    let [search, rg, first, edited, unchanged, git] = medians(|| {
        let (ran, journal) =
            step_loop(place, &repo, &["--check", "true", "--no-proof", "--in-place"]);
        peak = peak.max(ran.peak_bytes >> 20);
        let [search] = effects(&journal, "search");

        let terms = search.effect["terms"].as_array().unwrap();
        let mut rg = place.command(&repo, "rg", &["-l", "-i", "-F", "."]);
        let rg = sample(rg.args(terms.iter().flat_map(|term| ["-e", term.as_str().unwrap()])), "");
        assert!(terms.len() == 3 && rg.stdout.contains(TARGET));

        let [first, edited, unchanged] = effects(&journal, "survey");
        let tree = |survey: &Effect| survey.outcome["surveyed"]["snapshot"]["tree"].to_string();
        assert!(tree(&first) != tree(&edited) && tree(&edited) == tree(&unchanged));
        [search.time, rg.time, first.time, edited.time, unchanged.time, status(place, &repo)]
    });

    let label = |work: &str| format!("{work}, {} files", count(LARGE * scale));
    // One that gave up has not done the baseline's work, so it meets no target.
    let (work, target) = if search < SEARCH_LIMIT {
        ("A search", Some(1.3))
    } else {
        ("A search that **stopped at its time limit**", None)
    };
    row((&label(work), search), ("`rg -l -i -F`", rg), target);
    row((&label("A later snapshot"), unchanged), (STATUS, git), Some(1.5));
    row(
        (&label("The same after an edit, with its diff and status"), edited),
        (STATUS, git),
        Some(1.8),
    );
    let work = format!("{} ({peak} MiB resident)", label("The first snapshot, with its status"));
    row((&work, first), (STATUS, git), Some(3.0));
}

/// The making of a run's worktree, timed by the journal: from nothing, and from an idle copy.
pub fn worktree(place: &Place, scale: usize) {
    if scale > 1 {
        return;
    }
    let repo = repository::with_packages(place, 5_000, 50_000);
    let worktrees = place.at("dev-agent-worktrees");
    let plain_copy = place.at("plain-copy");
    let time_of = |program: &str, args: &[&str]| {
        sample(place.command(&repo, program, args).arg(&plain_copy), "").time
    };
    let open = || {
        let (_, journal) = step_loop(place, &repo, &["--check", "true", "--no-proof"]);
        let [opened] = effects(&journal, "open_worktree");
        opened.time
    };
    let [first, copied, kept, listed] = medians(|| {
        time_of("rm", &["-rf", worktrees.to_str().unwrap()]);
        sample(&mut place.command(&repo, "sync", &[]), "");
        let first = open();
        sample(&mut place.command(&repo, "sync", &[]), "");
        let copied = time_of("cp", &["-a", "."]);
        sample(&mut place.command(&repo, "sync", &[]), "");
        [first, copied, open(), time_of("sh", &["-c", r#"find . "$0" -ls"#])]
    });
    let files = "5,000 files and 50,000 in `node_modules`";
    row((&format!("The first worktree, {files}"), first), ("`cp -a`", copied), Some(1.3));
    row(("An idle one, brought up to date", kept), ("`find -ls` over both", listed), Some(1.5));
    time_of("rm", &["-rf", worktrees.to_str().unwrap()]);
}

/// Measures a loop whose check prints so many `gibibytes`. Like the baseline, it runs the check
/// once.
pub fn flood(place: &Place, gibibytes: usize) {
    const PIECES: usize = 1024;
    let repo = repository::with_files(place, SMALL);
    let line = format!("{:<63}\n", "test checkout::keeps_the_total_of_an_empty_cart ... ok");
    let piece = place.write("piece", &line.repeat((1 << 30) / PIECES / line.len()));
    let script = format!("cat{}", " \"$1\"".repeat(PIECES * gibibytes));
    let check = shlex::try_join(["sh", &place.write("flood.sh", &script), &piece]).unwrap();
    // With a key set, the output is searched for it.
    let keys = place.write("keys.env", "TYPESAFE_API_KEY=ts-made-up-0123456789");
    let mut peak = 0;
    let [ours, cat] = medians(|| {
        let (ran, journal) =
            step_loop(place, &repo, &["--check", &check, "--env-file", &keys, "--no-proof"]);
        let [checked] = effects(&journal, "check");
        let output = checked.outcome["ran"]["output"].as_str().unwrap();
        let left_out = output.split(" bytes left out]").next().unwrap().rsplit('[').next().unwrap();
        assert!((gibibytes << 30).abs_diff(left_out.parse().unwrap()) <= output.len());
        peak = peak.max(ran.peak_bytes >> 20);
        let piped = format!("{check} | cat >/dev/null");
        [ran.time, sample(&mut place.command(&repo, "sh", &["-c", &piped]), "").time]
    });
    let memory = if peak < 40 { "" } else { ", **over 40**" };
    let work = format!("A loop whose check prints {gibibytes} GiB ({peak} MiB resident{memory})");
    row((&work, ours), ("the check piped to `cat`", cat), Some(2.0));
}

/// Measures how a workflow's time grows with its steps. It can have at most 200, so the larger size
/// goes round them ten times.
pub fn workflow(place: &Place, rounds: usize) {
    let repo = repository::with_files(place, SMALL);
    let run = |steps| time_workflow(place, &repo, steps, rounds);
    let [long, short] = medians(|| [run(200), run(20)]);
    let times = if rounds > 1 { format!(", {rounds} rounds") } else { String::new() };
    row((&format!("A workflow of 200 steps{times}"), long), ("one of 20", short), Some(12.0));
}

/// Runs a workflow that goes through its `steps` so many `rounds`, and returns how long it took.
fn time_workflow(place: &Place, repo: &Path, steps: usize, rounds: usize) -> Duration {
    let tries = place.write("tries", "");
    let last =
        ["sh", "-c", r#"echo >>"$0"; [ $(wc -l <"$0") -ge $1 ]"#, &tries, &rounds.to_string()];
    let step = |number| format!("[[steps]]\nid = \"s{number}\"\nrun = \"true\"\n");
    let toml = format!(
        "[seats]\nbuilder = \"codex\"\n\
         [[steps]]\nid = \"build\"\nagent = \"builder\"\nprompt = \"{TASK}\"\n{}\
         [[steps]]\nid = \"last\"\nrun = {}\nsend_back = {{ to = \"build\", rounds = 10 }}\n",
        (2..steps).map(step).collect::<String>(),
        json!(last),
    );
    let flow = place.write("flow.toml", &toml);

    let flags = ["--unattended", "--json", "--land", "branch", "--max-steps", "3000"];
    let mut command = place.command(repo, BINARY, &["flow", "run", &flow]);
    command.args(flags).envs(AUTHOR).env("DEV_AGENT_SANDBOX_WRITE", &tries);
    let ran = sample(&mut command, "");
    let result: Value = serde_json::from_str(&ran.stdout).unwrap();
    let did_its_rounds = |step: &&Value| step["status"] == "pass" && step["runs"] == rounds;
    assert_eq!(result["steps"].as_array().unwrap().iter().filter(did_its_rounds).count(), steps);

    let branch = format!("dev-agent/{}", &result["run"].as_str().unwrap()[..8]);
    sample(&mut place.command(repo, "git", &["branch", "-D", &branch]), "");
    fs::remove_dir_all(place.runs()).unwrap();
    ran.time
}

/// Measures `runs` and the inbox with many long journals.
pub fn runs(place: &Place, scale: usize) {
    let journals = 1000 * scale;
    let repo = repository::with_files(place, SMALL);
    let (_, journal) = step_loop(place, &repo, &["--check", "true"]);
    let paths = save_long_copies(place, &journal, journals);
    sample(&mut place.command(&repo, "sync", &[]), "");
    let [ours, tail] = medians(|| {
        let ran = sample(&mut place.command(&repo, BINARY, &["runs"]), "");
        assert_eq!(ran.stdout.matches(" finished ").count(), journals);
        let tail = sample(place.command(&place.runs(), "tail", &["-qn1"]).args(&paths), "");
        assert_eq!(tail.stdout.lines().count(), journals);
        [ran.time, tail.time]
    });
    let work = format!("`runs`, {} journals of 200 KB", count(journals));
    row((&work, ours), ("`tail -n 1` of each", tail), None);
    crate::inbox::draws_and_idles(place, &repo, &paths);
    fs::remove_dir_all(place.runs()).unwrap();
}

/// Saves `copies` runs, each a real `journal` with its middle repeated up to 200 KB. Returns the
/// paths of their journals within the folder of runs.
fn save_long_copies(place: &Place, journal: &[Value], copies: usize) -> Vec<PathBuf> {
    let [header, middle @ .., last] = journal else { unreachable!() };
    let mut body = String::new();
    for entry in middle.iter().cycle() {
        body += &format!("{entry}\n");
        if body.len() >= 200_000 {
            break;
        }
    }

    let mut paths = Vec::new();
    for _ in 0..copies {
        let mut header = header.clone();
        let id = uuid::Uuid::new_v4().to_string();
        header["id"] = json!(id);
        fs::create_dir_all(place.runs().join(&id)).unwrap();
        let path = Path::new(&id).join("journal.jsonl");
        let mut file = fs::File::create(place.runs().join(&path)).unwrap();
        file.write_all(format!("{header}\n{body}{last}\n").as_bytes()).unwrap();
        paths.push(path);
    }
    paths
}

fn node(place: &Place) -> Duration {
    sample(&mut place.command(&place.at(""), "node", &["-e", "0"]), "").time
}

fn status(place: &Place, repo: &Path) -> Duration {
    let ran = sample(&mut place.command(repo, "git", &["status", "-uall"]), "");
    assert!(ran.stdout.contains(TARGET) && ran.stdout.contains(UNTRACKED));
    ran.time
}

fn decide(place: &Place, repo: &Path) -> Duration {
    let ran = sample(&mut place.command(repo, BINARY, &[".", TASK, "--mock", "--json"]), "");
    let decision: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(decision["policy"]["selected"], "SEARCH_REPO");
    let status = json!([format!(" M {TARGET}"), format!("?? {UNTRACKED}")]);
    assert_eq!(decision["repo"]["gitStatus"], status);
    fs::remove_file(repo.join(decision["tracePath"].as_str().unwrap())).unwrap();
    ran.time
}

/// Search, read, worker, check and finish, each approved at its card. Gives the journal too.
fn step_loop(place: &Place, repo: &Path, flags: &[&str]) -> (Sample, Vec<Value>) {
    let args = ["run", TASK, "--provider", "rules", "--worker", "codex"];
    let before = fs::read_to_string(repo.join(TARGET)).unwrap();
    let ran = sample(place.command(repo, BINARY, &args).args(flags), &"approve\n".repeat(5));
    assert!(ran.stdout.contains("Loop status: finished") && ran.stdout.contains("Iterations: 5"));
    assert!(ran.stdout.contains("+// Edit"), "the worker's diff is not shown");
    fs::write(repo.join(TARGET), before).unwrap();
    fs::remove_dir_all(repo.join("traces")).unwrap();
    let journal = place.take_journal();
    let [search] = effects(&journal, "search");
    let [read] = effects(&journal, "read");
    // A search that ran out of time may not have come to the file.
    if search.outcome["found_so_far"].is_null() {
        assert_eq!(search.outcome["found"][0]["path"], TARGET);
        assert!(read.outcome["read"].as_str().unwrap().contains(NAME));
    }
    (ran, journal)
}

#[derive(Debug)]
struct Effect<'a> {
    effect: &'a Value,
    outcome: &'a Value,
    time: Duration,
}

/// The effects of one kind, of which there must be `N`.
fn effects<'a, const N: usize>(journal: &'a [Value], kind: &str) -> [Effect<'a>; N] {
    let at = |entry: &Value| entry["at"].as_str().unwrap().parse::<Timestamp>().unwrap();
    let effects = journal.iter().filter_map(|began| {
        let id = &began["event"]["began"][0];
        let request = &began["event"]["began"][1];
        let effect = &request["effect"];
        let effect = if effect == kind { effect } else { effect.get(kind)? };
        let ended = journal.iter().find(|entry| entry["event"]["ended"][0] == *id)?;
        let time = at(ended).duration_since(at(began)).unsigned_abs();
        Some(Effect { effect, outcome: &ended["event"]["ended"][1], time })
    });
    effects.collect::<Vec<_>>().try_into().unwrap()
}
