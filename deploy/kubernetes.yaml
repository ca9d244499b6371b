# A cluster of two workers. Set the image and CONNECT_BOOTSTRAP_SERVERS, make the Secret
# sinkworker-users, apply it, and create connectors over the REST API. See docs/install.md.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: sinkworker
spec:
  replicas: 2
  serviceName: sinkworker
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: sinkworker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: sinkworker}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8083"
        prometheus.io/path: /metrics
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: sinkworker
          image: sinkworker:0.1.0 # built from deploy/Dockerfile, and pushed where the cluster can pull it
          args: [run]
          env:
            - {name: CONNECT_BOOTSTRAP_SERVERS, value: "kafka:9092"}
            - {name: CONNECT_GROUP_ID, value: sinkworker}
            - {name: CONNECT_CONFIG_STORAGE_TOPIC, value: sinkworker-configs}
            - {name: CONNECT_STATUS_STORAGE_TOPIC, value: sinkworker-status}
            - {name: CONNECT_LISTENERS, value: "HTTP://:8083"}
            - {name: CONNECT_REST_BASIC_AUTH_FILE, value: /etc/sinkworker/users/users.properties}
            - {name: CONNECT_LOG_FORMAT, value: json}
            - name: CONNECT_REST_ADVERTISED_HOST_NAME
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          envFrom:
            # For Kafka's credentials and other secrets, if there is such a Secret.
            - secretRef: {name: sinkworker, optional: true}
          ports:
            - {name: rest, containerPort: 8083}
          startupProbe:
            httpGet: {path: /health, port: rest}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /health, port: rest}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /ready, port: rest}
            timeoutSeconds: 5
            periodSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/sinkworker}
            - {name: users, mountPath: /etc/sinkworker/users, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: users, secret: {secretName: sinkworker-users}}
        - {name: tmp, emptyDir: {}} # for spilled buffers, which are read from Kafka again
  # What a file sink or SQLite has written must last as long as its offsets in Kafka do.
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: sinkworker
spec:
  selector: {app.kubernetes.io/name: sinkworker}
  ports:
    - {name: rest, port: 8083, targetPort: rest}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sinkworker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: sinkworker}
---
# Passwords cross the network in clear, so only the workers and this namespace's pods with the
# label sinkworker-client=true may reach it. Add a rule for a Prometheus elsewhere.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sinkworker
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: sinkworker}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: sinkworker}
        - podSelector:
            matchLabels: {sinkworker-client: "true"}
      ports:
        - port: rest
