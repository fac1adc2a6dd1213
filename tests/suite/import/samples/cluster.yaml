apiVersion: v1
items:
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"autoscaling/v2","kind":"HorizontalPodAutoscaler","metadata":{"name":"web","namespace":"shop"}}
    creationTimestamp: "2026-01-05T09:00:00Z"
    managedFields:
    - apiVersion: autoscaling/v2
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:maxReplicas: {}
      manager: kubectl
    name: web
    namespace: shop
  spec:
    behavior:
      scaleDown:
        policies:
        - periodSeconds: 60
          type: Percent
          value: 10
        selectPolicy: Max
        stabilizationWindowSeconds: 600
        tolerance: 50m
      scaleUp:
        policies:
        - periodSeconds: 15
          type: Pods
          value: 4
        - periodSeconds: 30
          type: Percent
          value: 100
        selectPolicy: Max
        stabilizationWindowSeconds: 60
    maxReplicas: 30
    metrics:
    - resource:
        name: cpu
        target:
          averageUtilization: 70
          type: Utilization
      type: Resource
    - containerResource:
        container: app
        name: memory
        target:
          averageValue: 1Gi
          type: AverageValue
      type: ContainerResource
    - pods:
        metric:
          name: http_requests_per_second
          selector:
            matchLabels:
              verb: GET
        target:
          averageValue: 1500m
          type: AverageValue
      type: Pods
    minReplicas: 3
    scaleTargetRef:
      apiVersion: apps/v1
      kind: Deployment
      name: web
  status:
    currentReplicas: 7
    desiredReplicas: 7
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: web
    namespace: shop
  spec:
    replicas: 7
    template:
      spec:
        containers:
        - name: app
          resources:
            requests:
              cpu: 400m
        initContainers:
        - name: migrate
          resources:
            requests:
              cpu: "2"
        - name: proxy
          resources:
            limits:
              cpu: 100m
          restartPolicy: Always
- apiVersion: autoscaling/v1
  kind: HorizontalPodAutoscaler
  metadata:
    name: web
    namespace: staging
  spec:
    maxReplicas: 4
    scaleTargetRef:
      apiVersion: apps/v1
      kind: StatefulSet
      name: web
    targetCPUUtilizationPercentage: 50
- apiVersion: autoscaling/v2beta2
  kind: HorizontalPodAutoscaler
  metadata:
    name: gateway
    namespace: shop
  spec:
    behavior:
      scaleDown:
        selectPolicy: Disabled
      scaleUp:
        policies:
        - {periodSeconds: 60, type: Percent, value: 50}
        - {periodSeconds: 60, type: Pods, value: 5}
        selectPolicy: Min
    maxReplicas: 12
    metrics:
    - object:
        describedObject: {apiVersion: networking.k8s.io/v1, kind: Ingress, name: main}
        metric: {name: latency_seconds}
        target: {type: Value, value: 250m}
      type: Object
    - external:
        metric:
          name: broker|messages.ready
          selector:
            matchExpressions:
            - {key: queue.name, operator: In, values: [orders.eu, 'say "hi"']}
        target: {averageValue: "30", type: AverageValue}
      type: External
    minReplica: 2
    scaleTargetRef: {apiVersion: argoproj.io/v1alpha1, kind: Rollout, name: gateway}
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata:
    name: keda-hpa-mailer
    namespace: shop
    ownerReferences:
    - {apiVersion: keda.sh/v1alpha1, controller: true, kind: ScaledObject, name: mailer}
  spec:
    maxReplicas: 100
    scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: mailer}
- apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata:
    name: mailer
    namespace: shop
  spec:
    scaleTargetRef:
      name: mailer
    triggers:
    - metadata:
        address: redis.shop:6379
        listName: mail
      type: redis
kind: List
metadata:
  resourceVersion: ""
