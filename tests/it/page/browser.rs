//! The page in real headless Chromium, through ChromeDriver.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::Child;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, geteuid};
use serde_json::{Value, json};

use super::*;

struct Browser {
    driver: Child,
    host: String,
    session: String,
}

impl Browser {
    fn open(sandbox: &Sandbox) -> Self {
        let program = which::which("chromedriver").expect("chromedriver is not on PATH");
        let log = sandbox.root.join("chromedriver.log");
        let mut command = sandbox.command(program.to_str().unwrap());
        command.arg("--port=0").process_group(0).stdout(File::create(&log).unwrap());
        let driver = command.spawn().unwrap();
        let mut browser = Self { driver, host: String::new(), session: "/session".into() };
        let started = Regex::new(r"successfully on port (\d+)\.").unwrap();
        let port = || Some(started.captures(&fs::read_to_string(&log).ok()?)?[1].to_owned());
        wait_until("ChromeDriver listens", || port().is_some());
        browser.host = format!("127.0.0.1:{}", port().unwrap());

        let profile = format!("--user-data-dir={}", sandbox.root.join("profile").display());
        let mut args = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            &profile,
        ];
        // Chromium's sandbox refuses to start as root.
        args.extend(geteuid().is_root().then_some("--no-sandbox"));
        let phone = json!({ "deviceMetrics": { "width": 360, "height": 740, "touch": false } });
        let wanted = json!({
            "goog:chromeOptions": { "args": args, "mobileEmulation": phone },
            "timeouts": { "implicit": 60_000 },
        });
        let session = browser.call("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.session = format!("/session/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    fn try_call(&self, path: &str, body: &Value) -> Result<Value, String> {
        let request = format!("POST {}{path}", self.session);
        let reply = exchange(&self.host, &request, &[("Host", &self.host)], &body.to_string());
        let value = serde_json::from_str::<Value>(&reply.body).unwrap()["value"].take();
        if reply.status == 200 { Ok(value) } else { Err(reply.body) }
    }

    #[track_caller]
    fn call(&self, path: &str, body: Value) -> Value {
        self.try_call(path, &body).unwrap()
    }

    /// Does `action` to the element that `selector` finds.
    #[track_caller]
    fn on(&self, selector: &str, action: &str, body: Value) {
        let found = self.call("/element", json!({ "using": "css selector", "value": selector }));
        let id = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.call(&format!("/element/{id}/{action}"), body);
    }

    #[track_caller]
    fn click(&self, selector: &str) {
        self.on(selector, "click", json!({}));
    }

    /// Null while the page is being replaced.
    fn value_of(&self, expression: &str) -> Value {
        let script = json!({ "script": format!("return {expression}"), "args": [] });
        self.try_call("/execute/sync", &script).unwrap_or_default()
    }

    #[track_caller]
    fn shows(&self, text: &str) {
        wait_until(&format!("the browser shows {text:?}"), || {
            self.value_of("document.body.innerText").as_str().is_some_and(|it| it.contains(text))
        });
    }

    fn paper_in(&self, scheme: &str) -> Value {
        let params = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        self.call(
            "/goog/cdp/execute",
            json!({ "cmd": "Emulation.setEmulatedMedia", "params": params }),
        );
        self.value_of("getComputedStyle(document.body).backgroundColor")
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = killpg(Pid::from_raw(self.driver.id().cast_signed()), Signal::SIGKILL);
        let _ = self.driver.wait();
    }
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_person_reads_revises_and_approves_on_a_phone_and_scripts_stay_text() {
    let in_diff = "</code></div><script>document.title = 1</script>";
    let in_finding = "<script>document.title = 2</script><img src=x onerror=alert(3)>";
    let build = format!("{MEND}; echo '# {in_diff} {}' >>add.sh", "w".repeat(300));
    let sandbox = team(&[&build, "echo '# Revised.' >>add.sh"], in_finding);
    let (mut run, page) = start(&sandbox, &[]);
    run.close_input();
    let browser = Browser::open(&sandbox);
    browser.call("/url", json!({ "url": format!("http://{}{}", page.host, page.path) }));
    browser.shows("PLAN");
    browser.click("#approve button");

    browser.shows("Shall this land?");
    browser.shows(in_diff);
    browser.shows(in_finding);
    assert_eq!(browser.value_of("document.querySelectorAll('script, img').length"), 0);
    assert_eq!(browser.value_of("document.title"), "Waiting for you: APPROVE Fix add · dev-agent");
    assert_eq!(browser.value_of("performance.getEntriesByType('resource').length"), 0);
    assert_eq!(browser.value_of("document.documentElement.scrollWidth"), 360);
    assert_eq!(browser.paper_in("light"), "rgb(255, 255, 255)");
    assert_eq!(browser.paper_in("dark"), "rgb(22, 24, 29)");

    browser.click("#revise summary");
    browser.on("#revise textarea", "value", json!({ "text": "Say so,\nin a comment & café" }));
    browser.click("#revise button");
    browser.shows("# Revised.");
    assert!(sandbox.prompt_of("b", 2).contains("Say so,\nin a comment & café"));
    browser.click("#approve button");
    browser.shows("Run status: pass");
    run.finish().exits(0);
    assert!(sandbox.read("add.sh").ends_with("# Revised.\n"));
}
