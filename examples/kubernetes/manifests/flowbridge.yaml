# Untested on a cluster. docs/install.md has the commands that make the ConfigMap and the Secret.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: flowbridge
spec:
  # One process may have the data folder. For more, see docs/scaling.md.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: flowbridge}
  template:
    metadata:
      labels: {app: flowbridge}
    spec:
      automountServiceAccountToken: false
      # A Service named rabbit would otherwise set RABBIT_PORT, which a flow may read.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: flowbridge
          image: flowbridge:0.1.0 # build the Dockerfile, push it, and name it here
          # Probes come to the pod's address. The NetworkPolicy below keeps others away.
          args: [run, /etc/flowbridge, --admin, "0.0.0.0:7464", --log-format, json]
          ports:
            - {name: admin, containerPort: 7464}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # No subPath: Kubernetes never updates a file that is mounted that way.
          volumeMounts:
            - {name: flows, mountPath: /etc/flowbridge, readOnly: true}
            - {name: secrets, mountPath: /run/secrets/flowbridge, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: flows, configMap: {name: flowbridge}}
        - {name: secrets, secret: {secretName: flowbridge}}
        - {name: data, persistentVolumeClaim: {claimName: flowbridge}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: flowbridge
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 5Gi} # more than --store-limit
---
# Lets in only the node's probes and kubectl port-forward. Add a rule for Prometheus, or for an http source.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: flowbridge
spec:
  podSelector:
    matchLabels: {app: flowbridge}
  policyTypes: [Ingress]
