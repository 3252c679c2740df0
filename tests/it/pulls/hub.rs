//! A stand-in for GitHub's API, over a real bare repository. It pages every list, two items a page.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use crate::support::{Received, Response, Sandbox, Server};

/// The dummy token that every request must carry.
pub const TOKEN: &str = "ghp_7d1e0c55aa90";
/// The path of the one repository in the API.
pub const REPO: &str = "/repos/example/widget";
const PAGE: usize = 2;

/// A request, and what the stand-in replied.
#[derive(Clone)]
pub struct Exchange {
    pub request: Received,
    pub status: u16,
    pub reply: Value,
}

type Rule = Box<dyn FnMut(&Received) -> Option<(u16, Value, Vec<(&'static str, String)>)> + Send>;

/// What the stand-in knows. A test sets it up, and reads it afterwards.
#[derive(Default)]
pub struct State {
    bare: PathBuf,
    pub repository: Value,
    pub pulls: Vec<Value>,
    /// The conclusions of the check runs of a commit, by how far it is ahead of `main`.
    pub checks: BTreeMap<usize, Vec<(&'static str, &'static str)>>,
    pub runs: Vec<Value>,
    pub required: Vec<&'static str>,
    pub reviews: Vec<Value>,
    pub comments: Vec<Value>,
    pub resolved: Vec<u64>,
    pub talk: Vec<Value>,
    pub reruns: u64,
    pub statuses: Vec<Value>,
    /// How many requests were answered with "not modified".
    pub unchanged: usize,
    /// Where logs are kept.
    pub store: String,
    /// It is asked first.
    pub rule: Option<Rule>,
    pub exchanges: Vec<Exchange>,
}

/// The running stand-in for GitHub.
pub struct Hub {
    server: Server,
    state: Arc<Mutex<State>>,
}

impl Hub {
    /// Makes it the `origin` of `sandbox`.
    pub fn behind(sandbox: &mut Sandbox) -> Self {
        let bare = sandbox.root.join("widget.git");
        sandbox.sh(r#"git clone -q --bare . "$SANDBOX/widget.git"
            git remote add origin https://github.com/example/widget.git
            git config --global url."$SANDBOX/".insteadOf https://github.com/example/"#);
        let repository = json!({ "full_name": "example/widget", "fork": false });
        let state = Arc::new(Mutex::new(State { bare, repository, ..State::default() }));
        let shared = state.clone();
        let server = Server::start(move |request, _| shared.lock().unwrap().serve(request));
        sandbox.set("GITHUB_API_URL", server.url());
        sandbox.set("GH_TOKEN", TOKEN);
        sandbox.hurry();
        Self { server, state }
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The requests that changed something.
    pub fn writes(&self) -> Vec<String> {
        let requests = self.server.requests().into_iter();
        let writes = requests
            .filter(|request| request.method != "GET" && !request.path.ends_with("/graphql"));
        writes
            .map(|request| format!("{} {}", request.method, request.path.trim_start_matches(REPO)))
            .collect()
    }
}

/// A review comment on the first line of `add.sh`.
pub fn comment(id: u64, author: &str, text: &str) -> Value {
    json!({
        "id": id, "user": { "login": author }, "body": text, "path": "add.sh", "line": 1,
        "diff_hunk": "@@ -1 +1 @@\n+add() { echo $(($1 + $2)); }",
    })
}

/// The comment that `request` posts, after `count` others.
fn our_comment(request: &Received, count: usize) -> Value {
    json!({ "id": 900 + count, "user": { "login": "us" }, "body": request.json()["body"] })
}

fn not_found() -> (u16, Value) {
    (404, json!({ "message": "Not Found" }))
}

impl State {
    /// Runs git in the bare repository, and returns its stdout.
    pub fn git(&self, args: &[&str]) -> String {
        let output = Command::new("git").arg("--git-dir").arg(&self.bare).args(args).output();
        String::from_utf8(output.unwrap().stdout).unwrap().trim().to_owned()
    }

    fn serve(&mut self, request: &Received) -> Response {
        let ruled = self.rule.as_mut().and_then(|rule| rule(request));
        let (status, mut reply, mut headers) = ruled.unwrap_or_else(|| self.answer(request));
        let key = ["check_runs", "workflow_runs", "statuses", "jobs"]
            .into_iter()
            .find(|key| reply.get(key).is_some());
        let list = if let Some(key) = key { &mut reply[key] } else { &mut reply };
        if let Some(items) = list.as_array_mut() {
            let (path, page) = request.path.split_once("&page=").unwrap_or((&request.path, "1"));
            let page: usize = page.parse().unwrap();
            if items.len() > page * PAGE {
                let next =
                    format!("<https://api.github.com{path}&page={}>; rel=\"next\"", page + 1);
                headers.push(("link", next));
            }
            *items = items.iter().skip((page - 1) * PAGE).take(PAGE).cloned().collect();
        }
        self.exchanges.push(Exchange { request: request.clone(), status, reply: reply.clone() });
        if request.method == "GET" && status == 200 {
            let mut hasher = DefaultHasher::new();
            (reply.to_string(), &headers).hash(&mut hasher);
            let tag = format!("\"{:x}\"", hasher.finish());
            if request.header("if-none-match") == Some(&tag) {
                self.unchanged += 1;
                return Response::new(304, "");
            }
            headers.push(("etag", tag));
        }
        headers.iter().fold(Response::new(status, reply), |response, (name, value)| {
            response.header(name, value)
        })
    }

    fn answer(&mut self, request: &Received) -> (u16, Value, Vec<(&'static str, String)>) {
        assert_eq!(request.header("authorization"), Some(&*format!("Bearer {TOKEN}")));
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let path: Vec<_> = path
            .trim_start_matches("/api/v3")
            .trim_start_matches(REPO)
            .split('/')
            .skip(1)
            .collect();
        let (status, reply) = match (&*request.method, &path[..]) {
            ("GET", []) => (200, self.repository.clone()),
            (_, ["pulls", ..]) => self.answer_pulls(request, &path, query),
            (_, ["issues", ..]) => self.answer_issues(request, &path),
            ("GET", ["user"]) => (200, json!({ "login": "us" })),
            ("GET", ["collaborators", user, "permission"]) => {
                (200, json!({ "permission": if *user == "stranger" { "read" } else { "write" } }))
            }
            ("GET", ["actions", "jobs", id, "logs"]) => {
                return (302, Value::Null, vec![("location", format!("{}/{id}", self.store))]);
            }
            (_, ["commits" | "actions", ..]) => self.answer_checks(request, &path),
            ("GET", ["rules", "branches", ..]) => {
                let checks: Value =
                    self.required.iter().map(|name| json!({ "context": name })).collect();
                (
                    200,
                    json!([{ "type": "required_status_checks", "parameters": { "required_status_checks": checks } }]),
                )
            }
            ("GET", ["branches", ..]) => {
                (200, json!({ "protection": { "required_status_checks": { "contexts": [] } } }))
            }
            ("POST", ["graphql"] | ["api", "graphql"]) => {
                let thread = |id: &u64| json!({ "isResolved": true, "comments": { "nodes": [{ "fullDatabaseId": id.to_string() }] } });
                let threads = json!({ "pageInfo": { "hasNextPage": false }, "nodes": self.resolved.iter().map(thread).collect::<Value>() });
                (
                    200,
                    json!({ "data": { "repository": { "pullRequest": { "reviewThreads": threads } } } }),
                )
            }
            _ => not_found(),
        };
        (status, reply, Vec::new())
    }

    fn answer_pulls(&mut self, request: &Received, path: &[&str], query: &str) -> (u16, Value) {
        match (&*request.method, path) {
            ("GET", ["pulls"]) => {
                let branch =
                    query.split('&').find_map(|pair| Some(pair.split_once(':')?.1)).unwrap();
                let open = self
                    .pulls
                    .iter()
                    .filter(|pull| pull["head"]["ref"] == branch && pull["state"] == "open");
                (200, open.cloned().collect())
            }
            ("POST", ["pulls"]) => {
                let asked = request.json();
                let number = self.pulls.len() + 1;
                let head = asked["head"].as_str().unwrap().rsplit(':').next();
                self.pulls.push(json!({
                    "number": number, "html_url": format!("https://github.com/example/widget/pull/{number}"),
                    "state": "open", "title": asked["title"], "body": asked["body"], "draft": asked["draft"],
                    "user": { "login": "us" },
                    "head": { "ref": head, "sha": "", "label": asked["head"] },
                    "base": { "ref": asked["base"], "sha": "" },
                }));
                (201, self.pull(&number.to_string()))
            }
            ("GET", ["pulls", number]) => (200, self.pull(number)),
            ("PATCH", ["pulls", number]) => {
                let pull = &mut self.pulls[number.parse::<usize>().unwrap() - 1];
                for (name, value) in request.json().as_object().unwrap() {
                    pull[name] = value.clone();
                }
                (200, self.pull(number))
            }
            ("GET", ["pulls", _, "reviews"]) => (200, json!(self.reviews)),
            ("GET", ["pulls", _, "comments"]) => (200, json!(self.comments)),
            ("POST", ["pulls", _, "comments", first, "replies"]) => {
                let mut reply = our_comment(request, self.comments.len());
                reply["in_reply_to_id"] = json!(first.parse::<u64>().unwrap());
                self.comments.push(reply.clone());
                (201, reply)
            }
            _ => not_found(),
        }
    }

    fn answer_issues(&mut self, request: &Received, path: &[&str]) -> (u16, Value) {
        match (&*request.method, path) {
            ("GET", ["issues", _, "comments"]) => (200, json!(self.talk)),
            ("POST", ["issues", _, "comments"]) => {
                self.talk.push(our_comment(request, self.talk.len()));
                (201, self.talk.last().unwrap().clone())
            }
            ("PATCH", ["issues", "comments", id]) => {
                let comment = self
                    .talk
                    .iter_mut()
                    .find(|item| item["id"] == json!(id.parse::<u64>().unwrap()))
                    .unwrap();
                comment["body"] = request.json()["body"].clone();
                (200, comment.clone())
            }
            _ => not_found(),
        }
    }

    fn answer_checks(&mut self, request: &Received, path: &[&str]) -> (u16, Value) {
        match (&*request.method, path) {
            ("GET", ["commits", commit, "check-runs"]) => {
                let with_app = |mut job: Value| {
                    job["app"] = json!({ "slug": "github-actions" });
                    job
                };
                (
                    200,
                    json!({ "check_runs": self.jobs(commit).into_iter().map(with_app).collect::<Value>() }),
                )
            }
            ("GET", ["commits", _, "status"]) => {
                (200, json!({ "state": "pending", "statuses": self.statuses }))
            }
            ("GET", ["actions", "runs"]) => (200, json!({ "workflow_runs": self.runs })),
            ("GET", ["actions", "runs", _, "jobs"]) => {
                (200, json!({ "jobs": self.jobs(self.pull("1")["head"]["sha"].as_str().unwrap()) }))
            }
            ("POST", ["actions", "runs", _, "rerun-failed-jobs"]) => {
                self.reruns += 1;
                (201, json!({}))
            }
            _ => not_found(),
        }
    }

    fn pull(&self, number: &str) -> Value {
        let mut pull = self.pulls[number.parse::<usize>().unwrap() - 1].clone();
        for side in ["head", "base"] {
            let name = format!("refs/heads/{}", pull[side]["ref"].as_str().unwrap());
            pull[side]["sha"] = json!(self.git(&["rev-parse", "--quiet", "--verify", &name]));
        }
        pull
    }

    fn jobs(&self, commit: &str) -> Vec<Value> {
        let ahead = self.git(&["rev-list", "--count", &format!("main..{commit}")]).parse().unwrap();
        let job = |((name, conclusion), at): (&(&str, &str), u64)| {
            let conclusion = if *conclusion == "cancelled once" {
                ["cancelled", "success"][self.reruns.min(1) as usize]
            } else {
                conclusion
            };
            let id = 100 * self.reruns + at;
            json!({
                "id": id, "name": name, "html_url": format!("https://github.com/example/widget/actions/runs/7/job/{id}"),
                "status": if conclusion.is_empty() { "in_progress" } else { "completed" },
                "conclusion": Some(conclusion).filter(|conclusion| !conclusion.is_empty()),
            })
        };
        self.checks.get(&ahead).into_iter().flatten().zip(1..).map(job).collect()
    }
}
