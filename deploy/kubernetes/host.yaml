# Headless, because every replica must get every sample: send to trimtab-0.trimtab and to trimtab-1.trimtab.
apiVersion: v1
kind: Service
metadata:
  name: trimtab
  labels: {app.kubernetes.io/name: trimtab}
spec:
  clusterIP: None
  # A replica whose disk is full is not ready, but still evaluates and must still be scraped.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: trimtab}
  ports:
    - {name: http, port: 7410, targetPort: http}
---
# For events, tickets and commands. A standby answers 503 and hangs up, so a client that tries again finds the leader.
apiVersion: v1
kind: Service
metadata:
  name: trimtab-api
spec:
  selector: {app.kubernetes.io/name: trimtab}
  ports:
    - {name: http, port: 7410, targetPort: http}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: trimtab
  labels: {app.kubernetes.io/name: trimtab}
spec:
  replicas: 2
  serviceName: trimtab
  # With Parallel, Kubernetes 1.33 ignores minReadySeconds and replaces the second pod at once.
  podManagementPolicy: OrderedReady
  # In a rolling update, a new pod fills its five-minute windows before the other one goes.
  minReadySeconds: 300
  selector:
    matchLabels: {app.kubernetes.io/name: trimtab}
  template:
    metadata:
      labels: {app.kubernetes.io/name: trimtab}
    spec:
      serviceAccountName: trimtab
      # The Service trimtab-api would otherwise add variables that look like flags.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: trimtab}
      containers:
        - name: trimtab
          image: trimtab
          args:
            - run
            - /etc/trimtab/policies
            - --leader-lease=trimtab
            - --state=/var/lib/trimtab/state
            - --token-file=/run/secrets/trimtab/admin
            - --push-token-file=/run/secrets/trimtab/push
          env:
            - {name: TRIMTAB_LISTEN, value: "0.0.0.0:7410"}
            - {name: TRIMTAB_LOG_FORMAT, value: json}
          ports:
            - {name: http, containerPort: 7410}
          startupProbe:
            httpGet: {path: /-/healthy, port: http}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /-/healthy, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /-/ready, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: policies, mountPath: /etc/trimtab/policies, readOnly: true}
            - {name: tokens, mountPath: /run/secrets/trimtab, readOnly: true}
            - {name: state, mountPath: /var/lib/trimtab}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: policies
          configMap: {name: trimtab-policies}
        - name: tokens
          secret: {secretName: trimtab-tokens}
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 2Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: trimtab
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: trimtab}
