# Fourteen clusters in four regions. One is down, and one is being drained.
apiVersion: workload.kcp.io/v1alpha1
kind: SyncTargetList
items:
- metadata:
    name: fra-1
    labels: {topology.kubernetes.io/region: eu-central, topology.kubernetes.io/zone: eu-central-a}
  status: {availableResources: {cpu: 64, memory: 256Gi}, allocatedResources: {cpu: 22, memory: 66Gi}}
- metadata:
    name: fra-2
    labels: {topology.kubernetes.io/region: eu-central, topology.kubernetes.io/zone: eu-central-a}
  status: {availableResources: {cpu: 64, memory: 256Gi}, allocatedResources: {cpu: 46, memory: 138Gi}}
- metadata:
    name: fra-3
    labels: {topology.kubernetes.io/region: eu-central, topology.kubernetes.io/zone: eu-central-b}
  status: {availableResources: {cpu: 32, memory: 128Gi}, allocatedResources: {cpu: 27, memory: 81Gi}}
- metadata:
    name: waw-1
    labels: {topology.kubernetes.io/region: eu-central, topology.kubernetes.io/zone: eu-central-b}
  status: {availableResources: {cpu: 32, memory: 128Gi}, allocatedResources: {cpu: 3, memory: 9Gi}}
- metadata:
    name: dub-1
    labels: {topology.kubernetes.io/region: eu-west, topology.kubernetes.io/zone: eu-west-a}
  status: {availableResources: {cpu: 48, memory: 192Gi}, allocatedResources: {cpu: 14, memory: 42Gi}}
- metadata:
    name: dub-2
    labels: {topology.kubernetes.io/region: eu-west, topology.kubernetes.io/zone: eu-west-a}
  status: {availableResources: {cpu: 48, memory: 192Gi}, allocatedResources: {cpu: 26, memory: 78Gi}}
- metadata:
    name: par-1
    labels: {topology.kubernetes.io/region: eu-west, topology.kubernetes.io/zone: eu-west-b}
  spec: {draining: true}
  status: {availableResources: {cpu: 32, memory: 128Gi}, allocatedResources: {cpu: 4, memory: 12Gi}}
- metadata:
    name: iad-1
    labels: {topology.kubernetes.io/region: us-east, topology.kubernetes.io/zone: us-east-a}
  status: {availableResources: {cpu: 96, memory: 384Gi, nvidia.com/gpu: 8}, allocatedResources: {cpu: 31, memory: 93Gi}}
- metadata:
    name: iad-2
    labels: {topology.kubernetes.io/region: us-east, topology.kubernetes.io/zone: us-east-a}
  status: {availableResources: {cpu: 96, memory: 384Gi}, allocatedResources: {cpu: 80, memory: 240Gi}}
- metadata:
    name: nyc-1
    labels: {topology.kubernetes.io/region: us-east, topology.kubernetes.io/zone: us-east-b}
  status: {availableResources: {cpu: 48, memory: 192Gi}, allocatedResources: {cpu: 9, memory: 27Gi}}
- metadata:
    name: nyc-2
    labels: {topology.kubernetes.io/region: us-east, topology.kubernetes.io/zone: us-east-b}
  status: {phase: NotReady, availableResources: {cpu: 32, memory: 128Gi}, allocatedResources: {cpu: 5, memory: 15Gi}}
- metadata:
    name: sin-1
    labels: {topology.kubernetes.io/region: ap-southeast, topology.kubernetes.io/zone: ap-southeast-a}
  status: {availableResources: {cpu: 48, memory: 192Gi}, allocatedResources: {cpu: 19, memory: 57Gi}}
- metadata:
    name: sin-2
    labels: {topology.kubernetes.io/region: ap-southeast, topology.kubernetes.io/zone: ap-southeast-a}
  status: {availableResources: {cpu: 32, memory: 128Gi}, allocatedResources: {cpu: 2, memory: 6Gi}}
- metadata:
    name: syd-1
    labels: {topology.kubernetes.io/region: ap-southeast, topology.kubernetes.io/zone: ap-southeast-b}
  status: {availableResources: {cpu: 32, memory: 128Gi}, allocatedResources: {cpu: 11, memory: 33Gi}}
