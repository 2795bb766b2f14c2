# The descriptions that berth ships. A WorkloadKind on the hub replaces the one for its kind.
# Each reads only optional fields, so that another version of a kind is counted as far as it is alike.
apiVersion: v1
kind: List
items:
- apiVersion: placement.kcp.io/v1alpha1
  kind: WorkloadKind
  metadata: {name: jobsets.jobset.x-k8s.io}
  spec:
    group: jobset.x-k8s.io
    kind: JobSet
    podSets: |
      object.?spec.replicatedJobs.orValue([]).map(jobs,
        cel.bind(parallelism, jobs.?template.spec.parallelism.orValue(1), {
          'name': jobs.name,
          'count': jobs.?replicas.orValue(1)
            * math.least(parallelism, jobs.?template.spec.completions.orValue(parallelism)),
          ?'template': jobs.?template.spec.template,
        }))
    holdsData: has(object.spec) && has(object.spec.volumeClaimPolicies)
    ready: |
      object.?spec.replicatedJobs.orValue([]).all(jobs,
        object.?status.replicatedJobsStatus.orValue([]).exists(it, it.name == jobs.name
          && it.?ready.orValue(0) + it.?succeeded.orValue(0) >= jobs.?replicas.orValue(1)))
    completed: object.?status.conditions.orValue([]).exists(it, it.type == 'Completed' && it.status == 'True')
    failed: &failed object.?status.conditions.orValue([]).exists(it, it.type == 'Failed' && it.status == 'True')

- apiVersion: placement.kcp.io/v1alpha1
  kind: WorkloadKind
  metadata: {name: leaderworkersets.leaderworkerset.x-k8s.io}
  spec:
    group: leaderworkerset.x-k8s.io
    kind: LeaderWorkerSet
    podSets: |
      cel.bind(groups, object.?spec.replicas.orValue(1),
      cel.bind(group, object.?spec.leaderWorkerTemplate.orValue({}), [
        {'name': 'leader', 'count': groups, ?'template': group.?leaderTemplate.or(group.?workerTemplate)},
        {'name': 'worker', 'count': groups * (group.?size.orValue(1) - 1), ?'template': group.?workerTemplate},
      ]))
    replicasPath: /spec/replicas
    holdsData: size(object.?spec.leaderWorkerTemplate.volumeClaimTemplates.orValue([])) > 0
    ready: |
      object.?status.readyReplicas.orValue(0) >= object.?spec.replicas.orValue(1)
        && !object.?status.conditions.orValue([]).exists(it, it.type == 'UpdateInProgress' && it.status == 'True')

- apiVersion: placement.kcp.io/v1alpha1
  kind: WorkloadKind
  metadata: {name: rayclusters.ray.io}
  spec:
    group: ray.io
    kind: RayCluster
    # An autoscaled group has no real maximum, so it counts with the replicas that it asks for.
    podSets: &ray |
      cel.bind(spec, object.?spec.orValue({}),
      cel.bind(cluster, object.kind == 'RayCluster' ? spec : spec.?rayClusterSpec.or(spec.?rayClusterConfig).orValue({}),
      cel.bind(submission, object.kind == 'RayJob' ? spec.?submissionMode.orValue('K8sJobMode') : '',
      cel.bind(submitter, {'cpu': '500m', 'memory': '200Mi'},
        (has(cluster.headGroupSpec) ? [{
          'name': 'head',
          'count': 1,
          ?'template': cluster.headGroupSpec.?template,
          'containers': (submission == 'SidecarMode' ? [dyn({'requests': submitter})] : [])
            + (cluster.?enableInTreeAutoscaling.orValue(false)
              ? [cluster.?autoscalerOptions.resources.orValue({'requests': {'cpu': '500m', 'memory': '512Mi'}})]
              : []),
        }] : [])
        + cluster.?workerGroupSpecs.orValue([]).map(group, {
          'name': group.groupName,
          'count': group.?suspend.orValue(false) ? 0
            : math.greatest(group.?replicas.orValue(0), group.?minReplicas.orValue(0)) * group.?numOfHosts.orValue(1),
          ?'template': group.?template,
        })
        + (submission == 'K8sJobMode' ? [{
          'name': 'submitter',
          'count': 1,
          'template': spec.?submitterPodTemplate.orValue({'spec': {'containers': [{'resources': {'requests': submitter}}]}}),
        }] : [])))))
    ready: |
      object.?status.state.orValue('') == 'ready'
        || ['HeadPodReady', 'RayClusterProvisioned'].all(wanted,
          object.?status.conditions.orValue([]).exists(it, it.type == wanted && it.status == 'True'))
    failed: object.?status.conditions.orValue([]).exists(it, it.type == 'ReplicaFailure' && it.status == 'True')

- apiVersion: placement.kcp.io/v1alpha1
  kind: WorkloadKind
  metadata: {name: rayjobs.ray.io}
  spec:
    group: ray.io
    kind: RayJob
    podSets: *ray
    ready: |
      object.?status.jobDeploymentStatus.orValue('') == 'Running' && object.?status.jobStatus.orValue('') == 'RUNNING'
        || object.?status.jobStatus.orValue('') == 'SUCCEEDED'
    # Without shutdownAfterJobFinishes, the cluster outlives the job and keeps its capacity.
    completed: |
      object.?spec.shutdownAfterJobFinishes.orValue(false)
        && object.?status.jobDeploymentStatus.orValue('') == 'Complete' && object.?status.jobStatus.orValue('') == 'SUCCEEDED'
    failed: |
      object.?status.jobDeploymentStatus.orValue('') == 'ValidationFailed'
        || object.?spec.shutdownAfterJobFinishes.orValue(false)
          && object.?status.jobDeploymentStatus.orValue('') in ['Complete', 'Failed']
          && object.?status.jobStatus.orValue('') != 'SUCCEEDED'

- apiVersion: placement.kcp.io/v1alpha1
  kind: WorkloadKind
  metadata: {name: rayservices.ray.io}
  spec:
    group: ray.io
    kind: RayService
    podSets: *ray

- apiVersion: placement.kcp.io/v1alpha1
  kind: WorkloadKind
  metadata: {name: pytorchjobs.kubeflow.org}
  spec:
    group: kubeflow.org
    kind: PyTorchJob
    podSets: |
      object.?spec.pytorchReplicaSpecs.orValue({}).transformList(role, it, {
        'name': role,
        'count': role == 'Worker' ? object.spec.?elasticPolicy.maxReplicas.or(it.?replicas).orValue(1) : it.?replicas.orValue(1),
        ?'template': it.?template,
      })
    ready: &running object.?status.conditions.orValue([]).exists(it, it.type == 'Running' && it.status == 'True')
    completed: &succeeded object.?status.conditions.orValue([]).exists(it, it.type == 'Succeeded' && it.status == 'True')
    failed: *failed

- apiVersion: placement.kcp.io/v1alpha1
  kind: WorkloadKind
  metadata: {name: mpijobs.kubeflow.org}
  spec:
    group: kubeflow.org
    kind: MPIJob
    podSets: |
      object.?spec.mpiReplicaSpecs.orValue({}).transformList(role, it,
        {'name': role, 'count': it.?replicas.orValue(role == 'Worker' ? 0 : 1), ?'template': it.?template})
    ready: *running
    completed: *succeeded
    failed: *failed

- apiVersion: placement.kcp.io/v1alpha1
  kind: WorkloadKind
  metadata: {name: trainjobs.trainer.kubeflow.org}
  spec:
    group: trainer.kubeflow.org
    kind: TrainJob
    refersTo: |
      object.?spec.runtimeRef.optMap(it, {
        'group': it.?apiGroup.orValue('trainer.kubeflow.org'),
        'kind': it.?kind.orValue('ClusterTrainingRuntime'),
        'name': it.name,
      })
    # A runtime that only the clusters have is taken to be one Job of trainers.
    podSets: |
      cel.bind(step, 'trainer.kubeflow.org/trainjob-ancestor-step',
      referenced.?spec.template.spec.replicatedJobs.orValue([{'name': 'node', 'template': {'metadata': {'labels': {step: 'trainer'}}}}]).map(jobs,
        cel.bind(pod, jobs.?template.spec.template.spec.orValue({}),
        cel.bind(trains, jobs.?template.metadata.labels[?step].orValue('') == 'trainer',
        cel.bind(own, trains ? object.?spec.trainer.resourcesPerNode : optional.none(), {
          'name': jobs.name,
          'count': trains
            ? object.?spec.trainer.numNodes.or(referenced.?spec.mlPolicy.numNodes).orValue(1)
            : jobs.?replicas.orValue(1) * jobs.?template.spec.parallelism.orValue(1),
          'template': {'spec': pod.transformMap(key, value,
            key == 'containers' && own.hasValue() ? value.filter(it, it.name != 'node') : value)},
          'containers': [?own],
        })))))
    ready: |
      object.?status.jobsStatus.orValue([]).exists(it, it.?ready.orValue(0) > 0)
        && object.status.jobsStatus.all(it, it.?ready.orValue(0) + it.?succeeded.orValue(0) > 0)
    completed: object.?status.conditions.orValue([]).exists(it, it.type == 'Complete' && it.status == 'True')
    failed: *failed

- apiVersion: placement.kcp.io/v1alpha1
  kind: WorkloadKind
  metadata: {name: sparkapplications.sparkoperator.k8s.io}
  spec:
    group: sparkoperator.k8s.io
    kind: SparkApplication
    # Memory is in Java's units, in which 512m is 512Mi, and Spark adds an overhead to it.
    podSets: |
      cel.bind(spec, object.?spec.orValue({}),
      cel.bind(scaling, spec.?dynamicAllocation.enabled.orValue(false) ? spec.dynamicAllocation : {},
      cel.bind(factor, double(spec.?memoryOverheadFactor.orValue(spec.?type.orValue('') in ['Python', 'R'] ? '0.4' : '0.1')),
      ['driver', 'executor'].map(role,
        cel.bind(pod, spec[?role].orValue({}),
        cel.bind(mebibytes, [pod.?memory.orValue('1g'), ?pod.?memoryOverhead].map(written,
          cel.bind(text, string(written).lowerAscii().replace('b', '').replace('i', ''),
          cel.bind(last, size(text) - 1,
            {'k': 0.0009765625, 'm': 1.0, 'g': 1024.0, 't': 1048576.0}[?text.substring(last)]
              .optMap(unit, int(double(text.substring(0, last)) * unit)).orValue(int(text.matches('^[0-9]+$') ? text : '0'))))), {
          'name': role,
          'count': role == 'driver' ? 1 : scaling.?maxExecutors.orValue(math.greatest(
            pod.?instances.orValue(1), scaling.?minExecutors.orValue(0), scaling.?initialExecutors.orValue(0))),
          'template': {'spec': {
            ?'nodeSelector': pod.?nodeSelector.or(spec.?nodeSelector).or(pod.?template.spec.nodeSelector),
            ?'affinity': pod.?affinity.or(pod.?template.spec.affinity),
            ?'tolerations': pod.?tolerations.or(pod.?template.spec.tolerations),
            ?'containers': pod.?sidecars,
            ?'volumes': spec.?volumes,
          }},
          'requests': {
            'cpu': pod.?coreRequest.or(pod.?cores).orValue(1),
            'memory': string(mebibytes[0] + mebibytes[?1].orValue(math.greatest(384, int(double(mebibytes[0]) * factor)))) + 'Mi',
            ?pod.?gpu.name.orValue('nvidia.com/gpu'): pod.?gpu.quantity,
          },
        }))))))
    ready: object.?status.applicationState.state.orValue('') == 'RUNNING'
    completed: |
      object.?status.applicationState.state.orValue('') == 'COMPLETED'
        && object.?spec.restartPolicy.type.orValue('') != 'Always'
    failed: object.?status.applicationState.state.orValue('') == 'FAILED'

- apiVersion: placement.kcp.io/v1alpha1
  kind: WorkloadKind
  metadata: {name: flinkdeployments.flink.apache.org}
  spec:
    group: flink.apache.org
    kind: FlinkDeployment
    podSets: |
      cel.bind(spec, object.?spec.orValue({}),
      cel.bind(slots, int(spec.?flinkConfiguration[?'taskmanager.numberOfTaskSlots'].orValue(1)),
      ['jobManager', 'taskManager'].map(role,
        cel.bind(pod, spec[?role].orValue({}), {
          'name': role,
          'count': pod.?replicas.orValue(role == 'jobManager' ? 1 : (spec.?job.parallelism.orValue(1) + slots - 1) / slots),
          'template': {'spec': pod.?podTemplate.spec.or(spec.?podTemplate.spec).orValue({}).transformMap(key, value,
            key == 'containers' ? value.filter(it, it.?name.orValue('') != 'flink-main-container') : value)},
          'requests': {
            ?'cpu': pod.?resource.cpu,
            ?'memory': pod.?resource.memory.optMap(written,
              string(written).lowerAscii().replace(' ', '').replace('b', '').replace('i', '')
                .replace('k', 'Ki').replace('m', 'Mi').replace('g', 'Gi').replace('t', 'Ti')),
          },
        }))))
    # A job that starts elsewhere starts without its state.
    holdsData: 'true'
    ready: |
      has(object.spec.job) ? object.?status.jobStatus.state.orValue('') in ['RUNNING', 'FINISHED']
        : object.?status.jobManagerDeploymentStatus.orValue('') == 'READY'
    failed: |
      object.?status.jobStatus.state.orValue('') == 'FAILED' || object.?status.jobManagerDeploymentStatus.orValue('') == 'ERROR'

- apiVersion: placement.kcp.io/v1alpha1
  kind: WorkloadKind
  metadata: {name: jobs.batch.volcano.sh}
  spec:
    group: batch.volcano.sh
    kind: Job
    podSets: |
      object.?spec.tasks.orValue([]).transformList(index, task,
        {'name': task.?name.orValue(string(index)), 'count': task.?replicas.orValue(0), ?'template': task.?template})
    holdsData: size(object.?spec.volumes.orValue([])) > 0
    ready: object.?status.state.phase.orValue('') == 'Running'
    completed: object.?status.state.phase.orValue('') == 'Completed'
    # An aborted Job can be resumed.
    failed: object.?status.state.phase.orValue('') in ['Failed', 'Terminated']

- apiVersion: placement.kcp.io/v1alpha1
  kind: WorkloadKind
  metadata: {name: rollouts.argoproj.io}
  spec:
    group: argoproj.io
    kind: Rollout
    refersTo: |
      object.?spec.workloadRef.optMap(it,
        {'group': it.?apiVersion.orValue('').contains('/') ? it.apiVersion.split('/')[0] : '', 'kind': it.kind, 'name': it.name})
    podSets: |
      [{
        'name': 'pods',
        'count': object.?spec.replicas.orValue(1),
        ?'template': referenced.?spec.template.or(referenced.?template).or(object.?spec.template),
      }]
    replicasPath: /spec/replicas
    # Its observedGeneration is a string, and was a hash in early releases.
    ready: |
      cel.bind(observed, string(object.?status.observedGeneration.orValue('0')),
        (!observed.matches('^[0-9]+$') || observed == string(object.metadata.?generation.orValue(0)))
          && object.?status.phase.orValue('') == 'Healthy')
    failed: object.?status.phase.orValue('') == 'Degraded'

- apiVersion: placement.kcp.io/v1alpha1
  kind: WorkloadKind
  metadata: {name: services.serving.knative.dev}
  spec:
    group: serving.knative.dev
    kind: Service
    podSets: |
      cel.bind(notes, object.?spec.template.metadata.annotations.orValue({}), [{
        'name': 'revision',
        'count': math.greatest([1] + ['min-scale', 'minScale', 'max-scale', 'maxScale'].map(bound,
          int(notes[?('autoscaling.knative.dev/' + bound)].orValue(0)))),
        ?'template': object.?spec.template,
        'containers': [{'requests': {'cpu': '25m'}}],
      }])

- apiVersion: placement.kcp.io/v1alpha1
  kind: WorkloadKind
  metadata: {name: inferenceservices.serving.kserve.io}
  spec:
    group: serving.kserve.io
    kind: InferenceService
    # A model's resources are under a key that is named after its framework.
    podSets: |
      ['predictor', 'transformer', 'explainer'].filter(role, object.?spec[?role].hasValue()).map(role,
        cel.bind(pod, object.spec[role], {
          'name': role,
          'count': math.greatest(1, pod.?minReplicas.orValue(1), pod.?maxReplicas.orValue(0)),
          'template': {'spec': pod},
          'containers': pod.transformList(key, value,
            key != 'workerSpec' && type(value) == map && has(value.resources), value.resources),
        }))

- apiVersion: placement.kcp.io/v1alpha1
  kind: WorkloadKind
  metadata: {name: clusters.postgresql.cnpg.io}
  spec:
    group: postgresql.cnpg.io
    kind: Cluster
    podSets: |
      [{'name': 'instances', 'count': object.?spec.instances.orValue(1), 'template': {'spec': {
        'containers': [{?'resources': object.?spec.resources}],
        ?'nodeSelector': object.?spec.affinity.nodeSelector,
        ?'tolerations': object.?spec.affinity.tolerations,
        'affinity': {?'nodeAffinity': object.?spec.affinity.nodeAffinity},
      }}}]
    holdsData: 'true'

- apiVersion: placement.kcp.io/v1alpha1
  kind: WorkloadKind
  metadata: {name: kafkanodepools.kafka.strimzi.io}
  spec:
    group: kafka.strimzi.io
    kind: KafkaNodePool
    refersTo: |
      object.metadata.?labels[?'strimzi.io/cluster'].optMap(name, {'group': 'kafka.strimzi.io', 'kind': 'Kafka', 'name': name})
    podSets: |
      [{
        'name': 'nodes',
        'count': object.?spec.replicas.orValue(0),
        'template': {'spec': object.?spec.template.pod.or(referenced.?spec.kafka.template.pod).orValue({})},
        'containers': [?object.?spec.resources.or(referenced.?spec.kafka.resources)],
      }]
    holdsData: 'true'

- apiVersion: placement.kcp.io/v1alpha1
  kind: WorkloadKind
  metadata: {name: kafkas.kafka.strimzi.io}
  spec:
    group: kafka.strimzi.io
    kind: Kafka
    # Before node pools, the brokers and ZooKeeper had their replicas here.
    podSets: |
      ['kafka', 'zookeeper', 'entityOperator', 'cruiseControl', 'kafkaExporter'].filter(role, object.?spec[?role].hasValue()).map(role,
        cel.bind(part, object.spec[role], {
          'name': role,
          'count': role == 'kafka' && object.metadata.?annotations[?'strimzi.io/node-pools'].orValue('') == 'enabled' ? 0
            : part.?replicas.orValue(role == 'kafka' ? 0 : 1),
          'template': {'spec': part.?template.pod.orValue({})},
          'containers': [?part.?resources, ?part.?topicOperator.resources, ?part.?userOperator.resources],
        }))
    holdsData: 'true'

- apiVersion: placement.kcp.io/v1alpha1
  kind: WorkloadKind
  metadata: {name: prometheuses.monitoring.coreos.com}
  spec:
    group: monitoring.coreos.com
    kind: Prometheus
    # Its `containers` are patches of the operator's own, or further ones.
    podSets: &prometheus |
      cel.bind(spec, object.?spec.orValue({}), [{
        'name': 'pods',
        'count': spec.?replicas.orValue(1) * spec.?shards.orValue(1),
        'template': {'spec': spec.transformMap(key, value,
          key in ['containers', 'initContainers', 'nodeSelector', 'affinity', 'tolerations', 'volumes'], value)},
        'containers': [?spec.?resources, ?spec.?thanos.resources],
      }])
    # Even with no volume, it has what it has scraped or silenced.
    holdsData: 'true'

- apiVersion: placement.kcp.io/v1alpha1
  kind: WorkloadKind
  metadata: {name: alertmanagers.monitoring.coreos.com}
  spec:
    group: monitoring.coreos.com
    kind: Alertmanager
    podSets: *prometheus
    holdsData: 'true'
