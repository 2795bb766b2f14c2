# Prometheus alert rules, for one hub. A standby counts what the leader counts, hence `max`.
groups:
  - name: berth-controller
    rules:
      - alert: BerthHasNoLeader
        expr: absent(leader_election_master_status{name="berth-controller"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No berth controller leads.
          description: What runs stays, but nothing is scheduled or fails over. Read the controllers' logs.
      - alert: BerthFailoverPaused
        expr: max(berth_failover_paused) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Most targets fell silent together, so berth moves nothing away from them.
          description: Check the network between the members and the hub. `berth drain` empties a target that is really lost.
      - alert: BerthTargetsNotReady
        expr: max(berth_targets{phase="NotReady"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} targets are NotReady."
          description: "`berth status` names them."
      # On a busy hub some placement is always starting or moving, so these go by the oldest that makes no progress.
      - alert: BerthPlacementsNotScheduled
        expr: max(berth_oldest_not_ready_placement_seconds{reason="NotScheduled"}) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A placement has not been fully scheduled for {{ $value | humanizeDuration }}."
          description: "`berth status` names it, and `berth explain NAME --live` says what would help."
      - alert: BerthPlacementsDown
        expr: max(berth_oldest_down_placement_seconds) > 240
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A placement has had no ready replica for {{ $value | humanizeDuration }}."
          description: "`berth status` names it, and `berth status NAME` says why, for each cluster."
      - alert: BerthPlacementsNotReady
        expr: max by (reason) (berth_oldest_not_ready_placement_seconds{reason!~"NotScheduled|Suspended"}) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A placement is not Ready, and has made no progress for {{ $value | humanizeDuration }}: {{ $labels.reason }}."
          description: "`berth status` names it, and `berth status NAME` shows the cluster and the object at fault."
      - alert: BerthMovesStuck
        expr: max by (reason) (berth_oldest_leaving_placement_seconds{reason!~"Overlap|Suspended|TargetNotReady"}) > 1500
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A placement is leaving a cluster, and has made no progress for {{ $value | humanizeDuration }}: {{ $labels.reason }}."
          description: "`berth status NAME` says what each move waits for. A Cycle needs more free capacity, or fewer replicas."
      - alert: BerthPlacementsHeld
        expr: max by (reason) (berth_placements_held{reason!~"Soaking|TargetEditsSettling"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "berth holds back a change to {{ $value }} placements until somebody decides: {{ $labels.reason }}."
          description: "`berth status` lists them under Held back, each with the command that releases it."
      - alert: BerthPoliciesBraked
        expr: max(berth_policies_braked) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} policies have stopped evicting, so shares that they reject still run."
          description: "`kubectl describe placementpolicies` shows the condition Braked. Fix the policy, or run `berth acknowledge NAME` if it is meant."
      - alert: BerthWritesFail
        expr: sum(rate(berth_writes_total{result=~"refused|unknown"}[5m])) / sum(rate(berth_writes_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The hub refuses or does not answer {{ $value | humanizePercentage }} of the controller's writes."
          description: Read the leader's log. After an upgrade, check that the CRDs and roles were upgraded too.
      - alert: BerthWatchesLost
        expr: max(berth_watches{state="lost"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A controller has lost {{ $value }} watches."
          description: It does not see changes in part of the hub. Its log names the part.
      - alert: BerthWorkspacesUndiscovered
        expr: max(berth_workspaces{state="undiscovered"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} workspaces bind berth's APIs, and the controller does not reach them."
          description: Run `berth enable` in each, so that its ancestors bind governance.
      - alert: BerthRulesFail
        expr: sum(rate(berth_cel_errors_total[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: CEL rules keep failing as they are evaluated.
          description: "`berth eval --live` tries an expression on every target."
  - name: berth-syncer
    rules:
      - alert: BerthSyncerDisconnected
        expr: berth_syncer_connected == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The heartbeats of the syncer {{ $labels.instance }} do not reach the hub."
          description: Read its log. If its token has expired, run `berth join --renew`.
      # A share also waits while its pods stop, so a count that keeps changing is only a busy member.
      - alert: BerthSyncerHasTroubledShares
        expr: berth_syncer_troubled_shares > 0 and changes(berth_syncer_troubled_shares[10m]) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} shares of the syncer {{ $labels.instance }} have an object that is refused or waits."
          description: "`berth status NAME` shows each object of a placement."
