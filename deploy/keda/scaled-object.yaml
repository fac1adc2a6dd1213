# Lets KEDA apply a capacity, so that Trimtab needs no right to scale. Give the target `current: replicas` in place of
# its `kubernetes` key. Without `current` it starts from `min`, and KEDA takes a busy workload down to that.
# This reads the replicas from kube-state-metrics:
#   sources:
#     prom: {prometheus: "http://prometheus.monitoring:9090"}
#   metrics:
#     replicas:
#       source: prom
#       query: max by (queue) (label_replace(kube_deployment_spec_replicas{namespace="default",deployment=~"worker-.+"}, "queue", "$1", "deployment", "worker-(.+)"))
# The HPA ignores a change of up to 10%. From ten replicas up, a step of one may therefore wait for the next, which
# comes after the target's `settle`.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker-email
spec:
  scaleTargetRef: {name: worker-email}
  minReplicaCount: 0
  maxReplicaCount: 50
  pollingInterval: 15
  # Trimtab has already waited out its cooldowns, so neither KEDA nor the HPA waits again.
  cooldownPeriod: 0
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: {stabilizationWindowSeconds: 0}
        scaleUp:
          policies:
            - {type: Pods, value: 50, periodSeconds: 15}
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: http://prometheus.monitoring:9090
        query: max(trimtab_target_desired{target="workers",queue="email"} unless on (job, instance) trimtab_leader == 0)
        threshold: "1"
        # The gauge is absent while Trimtab is down or does not know the capacity.
        # No answer is an error, which leaves the workload as it is. By default it would count as 0.
        ignoreNullValues: "false"
