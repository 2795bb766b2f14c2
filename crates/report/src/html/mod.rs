//! A plan as one web page, which needs no network.
//!
//! Users' text reaches the page only as JSON, and the script only ever makes text nodes of it.

mod data;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use berth_decision::core::Fleet;
use berth_decision::{Plan, Scenario};
use berth_placement_api::Timestamp;
use berth_placement_api::names::{REGION_LABEL, ZONE_LABEL};
use sha2::{Digest, Sha256};

use crate::Unsettled;

const BODY: &str = include_str!("body.html");
const STYLE: &str = include_str!("page.css");
/// They share one scope, and the last one starts the page.
const SCRIPTS: [&str; 6] = [
    include_str!("script/dom.js"),
    include_str!("script/model.js"),
    include_str!("script/map.js"),
    include_str!("script/lists.js"),
    include_str!("script/details.js"),
    include_str!("script/main.js"),
];

/// The page of `berth report`.
///
/// ```
/// use berth_placement_api::Timestamp;
///
/// let (mut planner, now) = (berth_decision::Planner::default(), Timestamp::UNIX_EPOCH);
/// let plan = planner.plan(now);
/// let losses: Vec<_> = planner.survive(now, Some("site")).collect();
/// let page = berth_report::Html::new(&plan, planner.fleet(), now).regions("site", &losses).render();
/// assert!(page.starts_with("<!doctype html>"));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Html<'a> {
    plan: &'a Plan,
    fleet: &'a Fleet,
    now: Timestamp,
    region_label: &'a str,
    zone_label: &'a str,
    losses: &'a [Scenario],
    unsettled: Option<&'a Unsettled>,
}

impl<'a> Html<'a> {
    /// The page of a plan that was made for this fleet at this time. Its map goes by Kubernetes' topology labels.
    pub fn new(plan: &'a Plan, fleet: &'a Fleet, now: Timestamp) -> Self {
        Self {
            plan,
            fleet,
            now,
            region_label: REGION_LABEL,
            zone_label: ZONE_LABEL,
            losses: &[],
            unsettled: None,
        }
    }

    /// Groups the map by this label, and shows what the loss of each of its values would do.
    pub fn regions(self, label: &'a str, losses: &'a [Scenario]) -> Self {
        Self { region_label: label, losses, ..self }
    }

    /// Divides each region by this label.
    pub fn zones(self, label: &'a str) -> Self {
        Self { zone_label: label, ..self }
    }

    /// Says at the top where the hub has not reached the plan's end state, if anywhere.
    pub fn unsettled(self, unsettled: &'a Unsettled) -> Self {
        Self { unsettled: Some(unsettled), ..self }
    }

    /// The whole document.
    pub fn render(&self) -> String {
        // A browser hashes what it has parsed, which has no carriage returns.
        let style = STYLE.replace('\r', "");
        let script = SCRIPTS.join("\n").replace('\r', "");
        let policy = format!(
            "default-src 'none'; style-src '{}'; script-src '{}'; base-uri 'none'; \
             form-action 'none'; require-trusted-types-for 'script'",
            digest(&style),
            digest(&script),
        );
        // Without a `<`, nothing can end the element or open a comment in it.
        let data = data::of(self).to_string().replace('<', "\\u003c");
        format!(
            "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"{policy}\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>berth report</title>\n<style>{style}</style>\n</head>\n<body>\n{BODY}\
             <script id=\"data\" type=\"application/json\">{data}</script>\n\
             <script type=\"module\">{script}</script>\n</body>\n</html>\n"
        )
    }
}

fn digest(text: &str) -> String {
    format!("sha256-{}", BASE64_STANDARD.encode(Sha256::digest(text)))
}
