apiVersion: apps/v1
kind: Deployment
metadata:
  name: compass-waker
  labels: {app.kubernetes.io/component: waker}
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/component: waker}
  template:
    metadata:
      labels: {app.kubernetes.io/component: waker}
    spec:
      containers:
        - name: compass
          image: compass
          args: [waker]
          envFrom:
            - configMapRef: {name: compass-settings}
            - secretRef: {name: compass-stores}
            - secretRef: {name: compass-encryption, optional: true}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: compass-waker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: waker}
