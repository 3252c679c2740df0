//! Real headless Chromium, through ChromeDriver.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::Child;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, geteuid};
use regex::Regex;
use serde_json::{Value, json};

use super::Page;
use super::http::exchange;
use crate::support::{Sandbox, wait_until};

/// A headless browser, and the ChromeDriver that controls it.
pub struct Browser {
    driver: Child,
    host: String,
    session: String,
}

impl Browser {
    /// Starts a browser at `page`.
    pub fn open(sandbox: &Sandbox, page: &Page) -> Self {
        let program = which::which("chromedriver").expect("chromedriver is not on PATH");
        let log = sandbox.root.join("chromedriver.log");
        let mut command = sandbox.command(program.to_str().unwrap());
        command.arg("--port=0").process_group(0).stdout(File::create(&log).unwrap());
        let driver = command.spawn().unwrap();
        let mut browser = Self { driver, host: String::new(), session: "/session".into() };
        let started = Regex::new(r"successfully on port (\d+)\.").unwrap();
        let port = || Some(started.captures(&fs::read_to_string(&log).ok()?)?[1].to_owned());
        wait_until("ChromeDriver listens", || {
            // It exits if the free port that it chose has been taken meanwhile.
            if browser.driver.try_wait().unwrap().is_some() {
                eprintln!("{}", fs::read_to_string(&log).unwrap());
                browser.driver = command.spawn().unwrap();
            }
            port().is_some()
        });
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
        let phone = json!({ "deviceMetrics": { "width": 390, "height": 740, "touch": false } });
        let wanted = json!({
            "goog:chromeOptions": { "args": args, "mobileEmulation": phone },
            "timeouts": { "implicit": 60_000 },
        });
        let session = browser.call("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.session = format!("/session/{}", session["sessionId"].as_str().unwrap());
        browser.visit(page);
        browser
    }

    pub fn visit(&self, page: &Page) {
        self.call("/url", json!({ "url": format!("http://{}{}", page.host, page.path) }));
    }

    fn try_call(&self, path: &str, body: &Value) -> Result<Value, String> {
        let request = format!("POST {}{path}", self.session);
        let reply = exchange(&self.host, &request, &[("Host", &self.host)], &body.to_string());
        let value = serde_json::from_str::<Value>(&reply.body).unwrap()["value"].take();
        if reply.status == 200 { Ok(value) } else { Err(reply.body) }
    }

    /// Sends a WebDriver command, which must succeed.
    #[track_caller]
    pub fn call(&self, path: &str, body: Value) -> Value {
        self.try_call(path, &body).unwrap()
    }

    /// Does `action` to the element that `selector` finds.
    #[track_caller]
    pub fn on(&self, selector: &str, action: &str, body: Value) {
        let found = self.call("/element", json!({ "using": "css selector", "value": selector }));
        let id = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.call(&format!("/element/{id}/{action}"), body);
    }

    /// Clicks the element that `selector` finds, once the page has settled.
    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.until("!document.body.classList.contains('settling')");
        // ChromeDriver would scroll it to the bottom edge, under the answer.
        self.value_of(&format!(
            "document.querySelector({selector:?}).scrollIntoView({{block: 'center'}})"
        ));
        self.on(selector, "click", json!({}));
    }

    /// Types `text` into the element that `selector` finds.
    #[track_caller]
    pub fn write(&self, selector: &str, text: &str) {
        self.on(selector, "value", json!({ "text": text }));
    }

    /// Waits until the JavaScript expression `condition` is true.
    #[track_caller]
    pub fn until(&self, condition: &str) {
        wait_until(condition, || self.value_of(condition) == true);
    }

    /// Sends a command of the Chrome DevTools Protocol.
    pub fn devtools(&self, command: &str, params: Value) {
        self.call("/goog/cdp/execute", json!({ "cmd": command, "params": params }));
    }

    /// Null while the page is being replaced.
    pub fn value_of(&self, expression: &str) -> Value {
        let script = json!({ "script": format!("return {expression}"), "args": [] });
        self.try_call("/execute/sync", &script).unwrap_or_default()
    }

    /// Waits until the page's text contains `text`.
    #[track_caller]
    pub fn shows(&self, text: &str) {
        wait_until(&format!("the browser shows {text:?}"), || {
            self.value_of("document.body.innerText")
                .as_str()
                .is_some_and(|page| page.contains(text))
        });
    }

    pub fn paper_in(&self, scheme: &str) -> Value {
        let params = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        self.devtools("Emulation.setEmulatedMedia", params);
        self.value_of("getComputedStyle(document.body).backgroundColor")
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = killpg(Pid::from_raw(self.driver.id().cast_signed()), Signal::SIGKILL);
        let _ = self.driver.wait();
    }
}
