//! The reports on shares, which go to the hub a page at a time.

use std::collections::BTreeMap;

use berth_placement_api::{ShareReport, TargetAllocationStatus};

use crate::allocation::{Allocation, Listed, Page};

/// Half of what a hub stores in one object.
const LARGEST_STATUS: usize = 768 << 10;

/// The status that one page should have.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PageReport {
    /// The page's index.
    pub page: u32,
    /// The uid that the page must have.
    pub page_uid: String,
    /// All of its status.
    pub status: TargetAllocationStatus,
}

/// By name, the newest report on each share, with the uid of the page that it is for.
#[derive(Debug, Default)]
pub(crate) struct Reports(BTreeMap<String, (String, ShareReport)>);

impl Reports {
    pub(crate) fn set(&mut self, listed: &Listed, mut report: ShareReport) {
        report.name.clone_from(&listed.share.name);
        self.0.insert(report.name.clone(), (listed.page_uid.clone(), report));
    }

    /// The newest report on a share: this syncer's own, or else the one that the hub has.
    pub(crate) fn last<'a>(&'a self, page: &'a Page, name: &str) -> Option<&'a ShareReport> {
        let own = self.0.get(name).filter(|(uid, _)| *uid == page.uid);
        own.map(|(_, report)| report).or_else(|| page.reports.iter().find(|it| it.name == name))
    }

    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }

    /// The statuses that differ from the hub's.
    pub(crate) fn due(&mut self, allocation: &Allocation) -> Vec<PageReport> {
        self.0.retain(|name, _| allocation.lists(name));
        let due = allocation.pages().filter_map(|(index, page)| {
            let reports = || page.shares.iter().filter_map(|it| self.last(page, &it.share.name));
            if reports().eq(&page.reports) {
                return None;
            }
            let mut status = TargetAllocationStatus::default();
            status.shares = within_limit(reports().cloned().collect());
            let ready = status.shares.iter().filter(|it| it.state.is_ready()).count();
            status.ready = format!("{ready}/{}", page.shares.len());
            (status.shares != page.reports).then(|| PageReport {
                page: index,
                page_uid: page.uid.clone(),
                status,
            })
        });
        due.collect()
    }
}

/// Leaves out the objects of the largest reports if need be, so that one tenant cannot keep another's from being stored.
fn within_limit(mut reports: Vec<ShareReport>) -> Vec<ShareReport> {
    let size = |it: &ShareReport| serde_json::to_vec(it).map_or(0, |bytes| bytes.len());
    let sizes: Vec<usize> = reports.iter().map(size).collect();
    if sizes.iter().sum::<usize>() > LARGEST_STATUS {
        let fair = LARGEST_STATUS / sizes.len();
        for (report, _) in reports.iter_mut().zip(sizes).filter(|(_, size)| *size > fair) {
            let listed = std::mem::take(&mut report.objects).len();
            report.other_objects += i32::try_from(listed).unwrap_or(0);
        }
    }
    reports
}
