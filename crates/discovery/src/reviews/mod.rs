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
/// The most pairs in one interval whose answer is only confirmed, so that an idle controller costs the same with any
/// number of tenants. `berth grant` does not wait for these: it says what it has changed.
const ROUTINE_PER_INTERVAL: u32 = 15;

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
    /// The pairs that are due, in each [`Lane`].
    queues: [BTreeSet<(Instant, Key)>; 3],
    /// When the next routine review may start.
    next_routine: Option<Instant>,
    /// When each yes began to run out, oldest first, and when it was given.
    yeses: VecDeque<(Instant, Instant, Key)>,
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
    /// Where it waits, or last waited.
    lane: Lane,
    asking: Option<u64>,
    /// Whether its grant has changed since the review that is under way began.
    is_outdated: bool,
    awaited: bool,
}

/// How urgent a review is, from the most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Lane {
    /// Shares depend on the answer.
    Holding,
    #[default]
    Other,
    /// Nothing suggests that the answer has changed.
    Routine,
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
            next_routine: None,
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
            let Some(due) = self.stale_at(&key, now) else { continue };
            self.schedule(&key, due);
            let is_holding = self.holding.contains(&key);
            let pair = self.pairs.entry(key).or_default();
            let is_known = is_holding && pair.told == Access::Allowed;
            // A provider that fails would hold up every placement.
            if due <= now && !is_known && !pair.awaited && !matches!(pair.last, Some((_, None))) {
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

    /// A provider says that it has changed the grants of those tenants for which `is_concerned` holds.
    pub fn grants_changed(
        &mut self,
        provider: &WorkspacePath,
        is_concerned: impl Fn(&WorkspacePath) -> bool,
        now: Instant,
    ) {
        let concerned = self.pairs.keys().filter(|key| key.1 == *provider && is_concerned(&key.0));
        for key in concerned.cloned().collect::<Vec<_>>() {
            let gap = self.gap();
            let pair = self.pairs.entry(key.clone()).or_default();
            pair.is_outdated = pair.asking.is_some();
            let due = pair.last.map_or(now, |(answered, _)| now.max(answered + gap));
            self.schedule(&key, due);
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
            self.schedule_again(&key, due);
        }
        self.wanting.retain(|tenant, _| wanting.contains(tenant));
        for tenant in wanting {
            let (due, pause) = self.wanting.entry(tenant.clone()).or_insert((now, GAP));
            if *due <= now {
                (*due, *pause) = (now + self.interval.min(*pause), self.interval.min(*pause * 2));
                for key in self.keys_of(tenant) {
                    if let Some(due) = self.stale_at(&key, now) {
                        self.schedule_again(&key, due);
                    }
                }
            }
        }
    }

    /// The next review that is due, unless too many are unanswered. Each must be answered once.
    pub fn next(&mut self, now: Instant) -> Option<Review> {
        if self.unanswered >= MOST_AT_ONCE {
            return None;
        }
        let is_due = |queue: &BTreeSet<(Instant, Key)>| queue.first().is_some_and(|it| it.0 <= now);
        let lane = self.queues.iter().position(is_due)?;
        if lane == Lane::Routine as usize {
            // Turns that went unused in the last interval may be made up for.
            let earliest = now.checked_sub(self.interval).unwrap_or(now);
            let turn = self.next_routine.map_or(earliest, |it| it.max(earliest));
            if now < turn {
                return None;
            }
            self.next_routine = Some(turn + self.interval / ROUTINE_PER_INTERVAL);
        }
        let (_, key) = self.queues[lane].pop_first()?;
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
        let is_outdated = std::mem::take(&mut pair.is_outdated);
        if std::mem::take(&mut pair.awaited) {
            stop_waiting(&mut self.awaited, &key.0);
        }
        let access = match (before, allowed) {
            (_, Some(true)) => Access::Allowed,
            (Some(false), Some(false)) => Access::Denied,
            _ => Access::Unknown,
        };
        if access == Access::Allowed {
            self.yeses.push_back((now, now, key.clone()));
        }
        self.tell(&key, access);
        if is_outdated {
            self.schedule(&key, now + self.gap());
        } else if self.holding.contains(&key)
            && let Some(due) = self.pairs.get(&key).and_then(|pair| self.renewal(pair))
        {
            self.schedule_again(&key, due);
        }
    }

    /// The changes of access since the last call. A yes becomes unknown unless it is renewed, or waits its turn for that.
    pub fn news(&mut self, now: Instant) -> Vec<Event> {
        let lifetime = self.interval * 2 + SLACK;
        while let Some((_, given, key)) =
            self.yeses.pop_front_if(|(since, ..)| *since + lifetime <= now)
        {
            let pair = self.pairs.get(&key).filter(|pair| pair.last == Some((given, Some(true))));
            match pair.map(|it| it.due.is_some() || it.asking.is_some()) {
                Some(true) => self.yeses.push_back((now, given, key)),
                Some(false) => self.tell(&key, Access::Unknown),
                None => {}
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

    /// When to ask on demand, unless the answer is a yes that will do.
    fn stale_at(&self, key: &Key, now: Instant) -> Option<Instant> {
        let lasts = if self.holding.contains(key) { self.interval * 2 } else { self.interval / 2 };
        match self.pairs.get(key).and_then(|pair| pair.last) {
            Some((answered, Some(true))) if now < answered + lasts => None,
            Some((answered, _)) => Some(now.max(answered + self.gap())),
            None => Some(now),
        }
    }

    fn schedule(&mut self, key: &Key, due: Instant) {
        let lane = if self.holding.contains(key) { Lane::Holding } else { Lane::Other };
        self.enqueue(key, due, lane);
    }

    /// The same, but as a routine if the pair's answer is settled.
    fn schedule_again(&mut self, key: &Key, due: Instant) {
        let is_settled = self.pairs.get(key).is_some_and(|pair| {
            let is_refused = matches!(pair.last, Some((_, Some(false))));
            pair.told != Access::Unknown || (is_refused && !self.holding.contains(key))
        });
        if is_settled { self.enqueue(key, due, Lane::Routine) } else { self.schedule(key, due) }
    }

    fn enqueue(&mut self, key: &Key, mut due: Instant, mut lane: Lane) {
        let pair = self.pairs.entry(key.clone()).or_default();
        if pair.asking.is_some() {
            return;
        }
        if let Some(before) = pair.due {
            self.queues[pair.lane as usize].remove(&(before, key.clone()));
            // A routine that is overdue must not cut short the gap before an urgent review.
            if pair.lane != Lane::Routine || lane == Lane::Routine {
                due = due.min(before);
            }
            lane = lane.min(pair.lane);
        }
        (pair.due, pair.lane) = (Some(due), lane);
        self.queues[lane as usize].insert((due, key.clone()));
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
