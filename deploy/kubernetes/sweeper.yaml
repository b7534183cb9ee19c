apiVersion: apps/v1
kind: Deployment
metadata:
  name: compass-sweeper
  labels: {app.kubernetes.io/component: sweeper}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: sweeper}
  template:
    metadata:
      labels: {app.kubernetes.io/component: sweeper}
    spec:
      containers:
        - name: compass
          image: compass
          args: [sweeper]
          envFrom:
            - configMapRef: {name: compass-settings}
            - secretRef: {name: compass-stores}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: compass-sweeper
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: sweeper}
