//! The page of `berth report`, in a real browser: `cargo test -p berth --test browser`.

// A helper that fails should fail its test.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod chromium;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::chromium::Chromium;

const PLACEMENTS: &str = "#placements td:first-child";
const TILES: &str = ".tile:enabled > span:first-child";
const MARKUP: &str = "</script><img src=x onerror=alert(1)><!-- &amp; \"'";

/// They share one browser, which takes longer to start than any of them to run.
#[test]
fn the_report_works_in_a_browser() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("browser");
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    let mut page = Page { browser: Chromium::start(&folder), folder };
    for check in [
        searches_and_filters,
        works_by_keyboard,
        shows_markup_as_text,
        says_what_the_hub_waits_for,
        holds_a_large_fleet,
    ] {
        check(&mut page);
        let browser = &page.browser;
        for event in ["Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening"] {
            assert_eq!(browser.events(event), [&Value::Null; 0]);
        }
        assert_eq!(browser.events("Network.requestWillBeSent").len(), 1, "it loads only itself");
    }
    let injected =
        "(() => { try { document.body.innerHTML = '<b>' } catch { return 'refused' } })()";
    assert_eq!(page.browser.evaluate(injected), "refused");
    assert_eq!(
        page.browser.evaluate("fetch('data:,').then(() => 'sent', () => 'refused')"),
        "refused"
    );
}

struct Page {
    browser: Chromium,
    folder: PathBuf,
}

impl Page {
    fn show_file(&mut self, input: &Path) {
        let out = self.folder.join("report.html");
        let mut berth = Command::new(env!("CARGO_BIN_EXE_berth"));
        let run = berth.arg("report").arg("-f").arg(input).arg("--out").arg(&out).output().unwrap();
        assert!(
            matches!(run.status.code(), Some(0 | 1)),
            "{}",
            String::from_utf8_lossy(&run.stderr)
        );
        self.browser.open(&out);
    }

    fn show_example(&mut self) {
        self.show_file(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/examples/world"));
    }

    fn show(&mut self, objects: Vec<Value>) {
        let input = self.folder.join("input.json");
        fs::write(&input, Value::from(objects).to_string()).unwrap();
        self.show_file(&input);
    }

    fn search(&mut self, words: &str) {
        self.browser.evaluate("document.activeElement.blur()");
        self.browser.press("/");
        self.browser.call("Input.insertText", json!({"text": words}));
    }

    fn choose(&mut self, id: &str, value: &str) {
        self.browser.evaluate(&format!(
            "{{ const it = document.getElementById('{id}'); it.value = '{value}'; it.dispatchEvent(new Event('input')) }}"
        ));
    }

    fn click(&mut self, selector: &str) {
        self.browser.evaluate(&format!("document.querySelector({}).click()", json!(selector)));
    }

    #[track_caller]
    fn has(&mut self, selector: &str, texts: &[&str]) {
        assert_eq!(self.browser.texts(selector), texts, "{selector}");
    }
}

fn searches_and_filters(page: &mut Page) {
    page.show_example();
    page.has("#unsettled-section:not([hidden])", &[]);
    page.has(".region h3", &["ap-southeast", "eu-central", "eu-west", "us-east"]);
    page.has(".tile.load-4 > span:first-child", &["fra-2"]);
    page.has(PLACEMENTS, &["ml/training", "shop/web", "ml/ranker", "shop/payments"]);
    page.has("#placements .share:is(.good, .bad)", &["par-1 12 → none", "sin-2 none → 12"]);
    page.has("#trouble dt", &["1 NotReady", "1 Draining", "12 InsufficientResources"]);
    page.has("#losses tr:has(.bad) :is(b, .link)", &["us-east", "ml/ranker"]);

    page.search("PAYMENTS");
    page.has(PLACEMENTS, &["shop/payments"]);
    page.has(TILES, &["fra-2", "dub-2"]);
    page.search("web region=ap-southeast");
    page.has(TILES, &["sin-1", "sin-2"]);
    page.search("nowhere");
    page.has("#placements", &["No placement matches."]);
    page.search(" ");

    page.choose("placement-filter", "stranded");
    page.has(PLACEMENTS, &["ml/ranker"]);
    page.choose("placement-filter", "trouble");
    page.has(PLACEMENTS, &["ml/training"]);
    page.choose("cluster-filter", "unusual");
    page.has(TILES, &["par-1", "nyc-2"]);
    page.choose("resource", "nvidia.com/gpu");
    page.has(".tile:not(.load-none) > span:first-child", &["iad-1"]);
}

fn works_by_keyboard(page: &mut Page) {
    page.show_example();
    for key in ["/", "Tab", "Tab", "Tab", "ArrowDown", "ArrowDown", "ArrowRight", "Enter"] {
        page.browser.press(key);
    }
    page.has("#details:focus h2", &["fra-2"]);
    ["Tab", "Tab", "Enter"].iter().for_each(|key| page.browser.press(key));
    page.has("#details h2", &["shop/payments"]);
    page.has(".chosen > span:first-child", &["fra-2", "dub-2"]);
    page.browser.press("Escape");
    page.has(":focus > span:first-child", &["fra-2"]);
    page.browser.press("Tab");
    assert_eq!(page.browser.evaluate("document.activeElement.id"), "placement-filter");
}

fn target(metadata: &Value) -> Value {
    let status = json!({"availableResources": {"cpu": 64}});
    json!({"apiVersion": "workload.kcp.io/v1alpha1", "kind": "SyncTarget", "metadata": metadata, "status": status})
}

fn placement(metadata: &Value, spec: &Value) -> Value {
    json!({"apiVersion": "placement.kcp.io/v1alpha1", "kind": "WorkloadPlacement", "metadata": metadata, "spec": spec})
}

/// Only an object from a hub, which has a uid, gets this far with such a name or label.
fn shows_markup_as_text(page: &mut Page) {
    let rule =
        json!({"name": "never", "celExpression": "false", "message": format!("{MARKUP}\u{202e}")});
    page.show(vec![
        target(&json!({"name": "a"})),
        target(
            &json!({"name": "b", "uid": "1", "labels": {"topology.kubernetes.io/region": MARKUP}}),
        ),
        placement(&json!({"name": MARKUP, "uid": "2"}), &json!({})),
        placement(&json!({"name": "ruled"}), &json!({"rules": [rule]})),
    ]);
    let name = format!("default/{MARKUP}");
    page.has(PLACEMENTS, &[&name, "default/ruled"]);
    assert!(page.browser.texts("#trouble dd").concat().contains(&format!("{MARKUP}\\u{{202e}}")));
    page.click("#placements .link");
    page.has("#details h2", &[&name]);
    page.search("<img src=x");
    page.has("#placement-count", &["2 placements"]);
    page.has("img", &[]);
}

fn says_what_the_hub_waits_for(page: &mut Page) {
    let conditions = |type_, status, reason| json!([{"type": type_, "status": status, "reason": reason, "message": MARKUP}]);
    let policy = json!({
        "apiVersion": "placement.kcp.io/v1alpha1", "kind": "PlacementPolicy", "metadata": {"name": "eu"},
        "spec": {"rules": [{"name": "any", "celExpression": "true"}]},
        "status": {"conditions": conditions("Braked", "True", "TooManyEvictions")},
    });
    let stuck = (0..25).map(|it| {
        let mut stuck = placement(&json!({"name": format!("p{it:02}")}), &json!({}));
        stuck["status"] = json!({
            "conditions": conditions("Ready", "False", "ImagePullBackOff"),
            "decision": {"leaving": [{"clusterName": "b", "reason": "Cycle"}]},
        });
        stuck
    });
    page.show(stuck.chain([target(&json!({"name": "a"})), policy]).collect());
    page.has(
        "main > :first-child:not([hidden]) h2",
        &["This page shows the end state, not what runs now"],
    );
    page.has("#unsettled li:nth-child(-n+2) b", &["The policy eu is braked", "default/p00"]);
    let causes =
        ["TooManyEvictions", "is not ready: ImagePullBackOff"].map(|it| format!("{it}: {MARKUP}"));
    page.has("#unsettled li:nth-child(-n+2) p", &[&causes[0], &causes[1], "is leaving b: Cycle"]);
    page.has("#unsettled li:last-child", &["and 6 more"]);
    page.has("img", &[]);
}

fn holds_a_large_fleet(page: &mut Page) {
    // The last ten lie in regions. Losing those is quick to plan, even without optimisation.
    let targets = (0..5000).map(|it| {
        let mut labels = json!({"topology.kubernetes.io/zone": format!("z{}", it % 20)});
        if it >= 4990 {
            labels["topology.kubernetes.io/region"] = format!("r{}", it % 2).into();
        }
        target(&json!({"name": format!("c{it:04}"), "labels": labels}))
    });
    let spec = json!({"resourceRequirements": {"requests": {"cpu": 8}}});
    let placements = (0..10_000).map(|it| placement(&json!({"name": format!("p{it:04}")}), &spec));
    page.show(targets.chain(placements).collect());
    page.has("output", &["5,000 clusters", "10,000 placements"]);
    assert_eq!(page.browser.texts(".tile").len(), 5000);
    assert_eq!(page.browser.texts(PLACEMENTS).len(), 25);
    page.click("#placements .more");
    page.has("#placements .more", &["Show more (9,950 left)"]);

    page.search("c4321");
    page.has("output", &["1 of 5,000 clusters", "2 of 10,000 placements"]);
    page.has(".zone:not([hidden]) > p", &["z1"]);
    page.click(".tile:enabled");
    page.has("#details h2", &["c4321"]);
}
