//! Headless Chromium, driven over WebDriver.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{Folder, HTTP, Process, eventually, free_address, run, send, until};

pub struct Browser {
    session: String,
    _driver: Process,
    _profile: Folder,
}

fn post(url: &str, body: &Value) -> Result<Value, String> {
    let (status, text) = send(HTTP.post(url).json(body));
    if status == 200 { Ok(serde_json::from_str::<Value>(&text).unwrap()["value"].take()) } else { Err(text) }
}

impl Browser {
    pub fn start() -> Browser {
        let (address, profile) = (free_address(), Folder::with(&[]));
        let port = format!("--port={}", address.rsplit_once(':').unwrap().1);
        let driver = Process::spawn(Command::new("chromedriver").arg(port).stdout(Stdio::null()));
        until("chromedriver listens", || HTTP.get(format!("http://{address}/status")).send().is_ok());
        let directory = format!("--user-data-dir={}", profile.path("profile").display());
        let mut arguments = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--no-proxy-server",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--window-size=1200,900",
            &directory,
        ];
        arguments.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let binary = run(Command::new("sh").args(["-c", "command -v chromium"])).success();
        let wishes = json!({
            "goog:chromeOptions": {"binary": binary.trim(), "args": arguments},
            "goog:loggingPrefs": {"browser": "ALL", "performance": "ALL"},
        });
        let url = format!("http://{address}/session");
        let session = post(&url, &json!({"capabilities": {"alwaysMatch": wishes}})).unwrap();
        let session = format!("{url}/{}", session["sessionId"].as_str().unwrap());
        let browser = Browser { session, _driver: driver, _profile: profile };
        // What the browser's own first page asked for does not count.
        browser.open("about:blank");
        browser.requests();
        browser
    }

    #[track_caller]
    fn command(&self, path: &str, body: Value) -> Value {
        post(&format!("{}/{path}", self.session), &body).unwrap()
    }

    pub fn open(&self, url: &str) {
        self.command("url", json!({"url": url}));
    }

    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.command("execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// The text of each element that a selector finds.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})].map(e => e.textContent)", json!(selector));
        serde_json::from_value(self.evaluate(&all)).unwrap()
    }

    /// Where the first element that a selector finds lies in its plot, from 0 to 1: left, right, top and bottom.
    pub fn place(&self, selector: &str) -> [f64; 4] {
        let measure = "const b = e.getBBox(), v = e.ownerSVGElement.viewBox.baseVal;
            return [b.x / v.width, (b.x + b.width) / v.width, b.y / v.height, (b.y + b.height) / v.height]";
        serde_json::from_value(self.evaluate(&format!("(e => {{{measure}}})(document.querySelector('{selector}'))")))
            .unwrap()
    }

    /// What can be read on the page.
    pub fn text(&self) -> String {
        self.evaluate("document.body.innerText").as_str().unwrap().into()
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        until(&format!("the page says {text}"), || self.text().contains(text));
    }

    /// Tries again while the element is not there yet, or has just been replaced.
    #[track_caller]
    fn act(&self, selector: &str, action: &str, body: &Value) {
        eventually(&format!("{selector} takes a {action}"), || {
            let found =
                post(&format!("{}/element", self.session), &json!({"using": "css selector", "value": selector}));
            let id = found.ok()?.as_object()?.values().next()?.as_str()?.to_string();
            post(&format!("{}/element/{id}/{action}", self.session), body).ok()
        });
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.act(selector, "click", &json!({}));
    }

    /// Types over what a field holds.
    #[track_caller]
    pub fn fill(&self, field: &str, text: &str) {
        let selector = format!("input[name='{field}']");
        self.act(&selector, "clear", &json!({}));
        self.act(&selector, "value", &json!({"text": text}));
    }

    #[track_caller]
    pub fn choose(&self, field: &str, value: &str) {
        self.click(&format!("select[name='{field}'] option[value='{value}']"));
    }

    fn emulate(&self, what: &str, parameters: Value) {
        self.command("goog/cdp/execute", json!({"cmd": format!("Emulation.{what}"), "params": parameters}));
    }

    pub fn become_a_phone(&self) {
        self.emulate(
            "setDeviceMetricsOverride",
            json!({"width": 360, "height": 740, "deviceScaleFactor": 2, "mobile": true}),
        );
    }

    #[track_caller]
    pub fn assert_fits_a_phone(&self) {
        assert_eq!(self.evaluate("document.documentElement.scrollWidth"), 360, "{}", self.text());
    }

    #[track_caller]
    pub fn assert_follows_the_colour_scheme(&self) {
        for (scheme, is_light) in [("dark", false), ("light", true)] {
            self.emulate("setEmulatedMedia", json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}));
            let is_bright =
                |key| self.evaluate(&format!("getComputedStyle(document.body).{key}.match(/\\d+/)[0] > 128"));
            assert_eq!([is_bright("backgroundColor"), is_bright("color")], [is_light, !is_light]);
        }
    }

    fn log(&self, kind: &str) -> Vec<String> {
        let entries = self.command("se/log", json!({"type": kind}));
        entries.as_array().unwrap().iter().map(|entry| entry["message"].as_str().unwrap().into()).collect()
    }

    /// The addresses that pages have asked for since the last call.
    fn requests(&self) -> Vec<String> {
        let events = self.log("performance").into_iter().map(|entry| serde_json::from_str::<Value>(&entry).unwrap());
        let urls = events.filter_map(|event| Some(event["message"]["params"]["request"]["url"].as_str()?.to_string()));
        urls.filter(|url| !url.starts_with("data:")).collect()
    }

    /// Nothing was asked of any other place, blocked by the page's policy, or thrown by a script.
    #[track_caller]
    pub fn assert_kept_to(&self, home: &str) {
        let requests = self.requests();
        assert!(!requests.is_empty() && requests.iter().all(|url| url.starts_with(home)), "{requests:?}");
        let is_refusal = |line: &String| line.starts_with(home) && line.contains("responded with a status of 4");
        assert_eq!(self.log("browser").into_iter().find(|line| !is_refusal(line)), None);
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = HTTP.delete(&self.session).send();
    }
}
