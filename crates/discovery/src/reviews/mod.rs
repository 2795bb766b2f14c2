//! Who may use whose targets: what is known, and what to ask next.

#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use berth_control::Event;
use berth_decision::Access;
use berth_placement_api::WorkspacePath;
use foldhash::{HashMap, HashSet};

/// The most reviews that are unanswered at a time.
const MOST_AT_ONCE: usize = 32;
/// The least time between two answers for one pair, so that one blip cannot give two noes.
const GAP: Duration = Duration::from_secs(1);
/// How much longer than two intervals a yes lasts, for a review that is slow.
const SLACK: Duration = Duration::from_secs(5);

/// A tenant and a provider.
type Key = (WorkspacePath, WorkspacePath);

/// The cache of access reviews. At rest it asks only about the pairs that hold shares.
///
/// ```
/// use std::time::{Duration, Instant};
///
/// let (mut reviews, now) = (berth_discovery::Reviews::new(Duration::from_secs(30)), Instant::now());
/// reviews.provider_appeared(&"root:fleet".parse()?, now);
/// reviews.placement_changed(&"root:shop".parse()?, now);
/// while let Some(review) = reviews.next(now) {
///     reviews.answer(&review, Some(true), now);
/// }
/// assert_eq!(reviews.news(now).len(), 1);
/// # Ok::<(), berth_placement_api::PathError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Reviews {
    interval: Duration,
    pairs: HashMap<Key, Pair>,
    tenants: HashSet<WorkspacePath>,
    providers: BTreeSet<WorkspacePath>,
    holding: BTreeSet<Key>,
    /// When each tenant that lacks something is next asked about, and the pause after that.
    wanting: HashMap<WorkspacePath, (Instant, Duration)>,
    /// The pairs that are due, those that hold shares first.
    queues: [BTreeSet<(Instant, Key)>; 2],
    /// When each yes was given, oldest first.
    yeses: VecDeque<(Instant, Key)>,
    /// For each tenant, how many answers its new placements should wait for.
    awaited: HashMap<WorkspacePath, usize>,
    unanswered: usize,
    tickets: u64,
    news: Vec<Event>,
}

#[derive(Clone, Debug, Default)]
struct Pair {
    told: Access,
    /// The last answer, which is `None` if the review failed.
    last: Option<(Instant, Option<bool>)>,
    due: Option<Instant>,
    asking: Option<u64>,
    awaited: bool,
}

/// A question that is to be put to a provider's workspace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Review {
    /// The workspace of the placements.
    pub tenant: WorkspacePath,
    /// The workspace of the targets.
    pub provider: WorkspacePath,
    ticket: u64,
    /// Whether the last one failed too.
    pub(crate) failing: bool,
}

impl Reviews {
    /// An empty cache, which asks again about the pairs that hold shares once in `interval`.
    pub fn new(interval: Duration) -> Self {
        Self {
            interval,
            pairs: HashMap::default(),
            tenants: HashSet::default(),
            providers: BTreeSet::new(),
            holding: BTreeSet::new(),
            wanting: HashMap::default(),
            queues: Default::default(),
            yeses: VecDeque::new(),
            awaited: HashMap::default(),
            unanswered: 0,
            tickets: 0,
            news: Vec::new(),
        }
    }

    /// A tenant has a new or an edited placement, which should be placed knowing all of its grants.
    pub fn placement_changed(&mut self, tenant: &WorkspacePath, now: Instant) {
        self.tenants.insert(tenant.clone());
        for key in self.keys_of(tenant) {
            let Some(due) = self.refresh(&key, now) else { continue };
            let pair = self.pairs.entry(key).or_default();
            // A provider that fails would hold up every placement.
            if due <= now && !pair.awaited && !matches!(pair.last, Some((_, None))) {
                pair.awaited = true;
                *self.awaited.entry(tenant.clone()).or_default() += 1;
            }
        }
    }

    /// A workspace has targets, and can be asked.
    pub fn provider_appeared(&mut self, provider: &WorkspacePath, now: Instant) {
        self.providers.insert(provider.clone());
        let tenants = self.tenants.iter().filter(|tenant| *tenant != provider);
        for key in tenants.map(|tenant| (tenant.clone(), provider.clone())).collect::<Vec<_>>() {
            if !matches!(self.pairs.get(&key).and_then(|pair| pair.last), Some((_, Some(_)))) {
                self.schedule(&key, now);
            }
        }
    }

    /// Takes the pairs that hold shares, and the tenants that could use a new grant. Call it about once a second.
    pub fn follow(
        &mut self,
        holding: BTreeSet<Key>,
        wanting: &BTreeSet<WorkspacePath>,
        now: Instant,
    ) {
        let before = std::mem::replace(&mut self.holding, holding);
        for key in self.holding.difference(&before).cloned().collect::<Vec<_>>() {
            let due = self.pairs.get(&key).and_then(|pair| self.renewal(pair)).unwrap_or(now);
            self.schedule(&key, due);
        }
        self.wanting.retain(|tenant, _| wanting.contains(tenant));
        for tenant in wanting {
            let (due, pause) = self.wanting.entry(tenant.clone()).or_insert((now, GAP));
            if *due <= now {
                (*due, *pause) = (now + self.interval.min(*pause), self.interval.min(*pause * 2));
                for key in self.keys_of(tenant) {
                    self.refresh(&key, now);
                }
            }
        }
    }

    /// The next review that is due, unless too many are unanswered. Each must be answered once.
    pub fn next(&mut self, now: Instant) -> Option<Review> {
        if self.unanswered >= MOST_AT_ONCE {
            return None;
        }
        let queue = self
            .queues
            .iter_mut()
            .find(|queue| queue.first().is_some_and(|(due, _)| *due <= now))?;
        let (_, key) = queue.pop_first()?;
        self.unanswered += 1;
        self.tickets += 1;
        let pair = self.pairs.entry(key.clone()).or_default();
        (pair.due, pair.asking) = (None, Some(self.tickets));
        let failing = matches!(pair.last, Some((_, None)));
        Some(Review { tenant: key.0, provider: key.1, ticket: self.tickets, failing })
    }

    /// Takes an answer, which is `None` if the review failed.
    pub fn answer(&mut self, review: &Review, allowed: Option<bool>, now: Instant) {
        self.unanswered = self.unanswered.saturating_sub(1);
        let key = (review.tenant.clone(), review.provider.clone());
        // The answer may be about an earlier workspace of the same path.
        let Some(pair) = self.pairs.get_mut(&key).filter(|pair| pair.asking == Some(review.ticket))
        else {
            return;
        };
        let before = pair.last.replace((now, allowed)).and_then(|(_, allowed)| allowed);
        pair.asking = None;
        if std::mem::take(&mut pair.awaited) {
            stop_waiting(&mut self.awaited, &key.0);
        }
        let access = match (before, allowed) {
            (_, Some(true)) => Access::Allowed,
            (Some(false), Some(false)) => Access::Denied,
            _ => Access::Unknown,
        };
        if access == Access::Allowed {
            self.yeses.push_back((now, key.clone()));
        }
        self.tell(&key, access);
        if self.holding.contains(&key)
            && let Some(due) = self.pairs.get(&key).and_then(|pair| self.renewal(pair))
        {
            self.schedule(&key, due);
        }
    }

    /// The changes of access since the last call. A yes that has not been renewed becomes unknown.
    pub fn news(&mut self, now: Instant) -> Vec<Event> {
        let lifetime = self.interval * 2 + SLACK;
        while let Some((given, key)) =
            self.yeses.pop_front_if(|(given, _)| *given + lifetime <= now)
        {
            if self.pairs.get(&key).is_some_and(|pair| pair.last == Some((given, Some(true)))) {
                self.tell(&key, Access::Unknown);
            }
        }
        std::mem::take(&mut self.news)
    }

    /// Takes back every no. A standby's may be older than a yes on which the last leader has placed.
    pub(crate) fn forget_noes(&mut self, now: Instant) {
        let refused =
            self.pairs.iter().filter(|(_, pair)| matches!(pair.last, Some((_, Some(false)))));
        for key in refused.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.pairs.entry(key.clone()).and_modify(|pair| pair.last = None);
            self.tell(&key, Access::Unknown);
            if self.holding.contains(&key) {
                self.schedule(&key, now);
            }
        }
    }

    /// Whether a tenant's new placements have answers to wait for.
    pub(crate) fn is_awaited(&self, tenant: &WorkspacePath) -> bool {
        self.awaited.contains_key(tenant)
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.unanswered == 0
    }

    pub(crate) fn is_provider(&self, workspace: &WorkspacePath) -> bool {
        self.providers.contains(workspace)
    }

    pub(crate) fn lost_last_placement(&mut self, tenant: &WorkspacePath) {
        self.tenants.remove(tenant);
    }

    pub(crate) fn lost_last_target(&mut self, provider: &WorkspacePath) {
        self.providers.remove(provider);
    }

    /// Drops all about workspaces that are gone, so that others of the same paths inherit nothing.
    pub(crate) fn forget(&mut self, gone: &HashSet<WorkspacePath>) {
        let stays = |key: &Key| !gone.contains(&key.0) && !gone.contains(&key.1);
        for (key, pair) in self.pairs.extract_if(|key, _| !stays(key)) {
            if pair.awaited {
                stop_waiting(&mut self.awaited, &key.0);
            }
        }
        self.queues.iter_mut().for_each(|queue| queue.retain(|(_, key)| stays(key)));
        self.holding.retain(stays);
        for workspace in gone {
            self.tenants.remove(workspace);
            self.providers.remove(workspace);
            self.wanting.remove(workspace);
        }
    }

    fn keys_of(&self, tenant: &WorkspacePath) -> Vec<Key> {
        let others = self.providers.iter().filter(|provider| *provider != tenant);
        others.map(|provider| (tenant.clone(), provider.clone())).collect()
    }

    fn gap(&self) -> Duration {
        GAP.min(self.interval)
    }

    /// When a pair that holds shares is asked about again.
    fn renewal(&self, pair: &Pair) -> Option<Instant> {
        let (answered, allowed) = pair.last?;
        Some(match (pair.told, allowed) {
            (Access::Unknown, Some(_)) => answered + self.gap(),
            (Access::Unknown, None) => answered + self.gap().max(self.interval / 6),
            _ => answered + self.interval,
        })
    }

    /// Asks on demand, unless the answer is a yes that will do. Returns when.
    fn refresh(&mut self, key: &Key, now: Instant) -> Option<Instant> {
        let lasts = if self.holding.contains(key) { self.interval * 2 } else { self.interval / 2 };
        let due = match self.pairs.get(key).and_then(|pair| pair.last) {
            Some((answered, Some(true))) if now < answered + lasts => return None,
            Some((answered, _)) => now.max(answered + self.gap()),
            None => now,
        };
        self.schedule(key, due);
        Some(due)
    }

    fn schedule(&mut self, key: &Key, due: Instant) {
        let pair = self.pairs.entry(key.clone()).or_default();
        if pair.asking.is_some() {
            return;
        }
        let due = pair.due.map_or(due, |before| before.min(due));
        if let Some(before) = pair.due.replace(due) {
            for queue in &mut self.queues {
                queue.remove(&(before, key.clone()));
            }
        }
        self.queues[usize::from(!self.holding.contains(key))].insert((due, key.clone()));
    }

    fn tell(&mut self, key: &Key, access: Access) {
        if let Some(pair) = self.pairs.get_mut(key).filter(|pair| pair.told != access) {
            pair.told = access;
            self.news.push(Event::Access {
                tenant: key.0.clone(),
                provider: key.1.clone(),
                access,
            });
        }
    }
}

fn stop_waiting(awaited: &mut HashMap<WorkspacePath, usize>, tenant: &WorkspacePath) {
    match awaited.get_mut(tenant) {
        Some(count) if *count > 1 => *count -= 1,
        _ => drop(awaited.remove(tenant)),
    }
}
