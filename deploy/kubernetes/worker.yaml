apiVersion: apps/v1
kind: Deployment
metadata:
  name: compass-worker
  labels: {app.kubernetes.io/component: worker}
spec:
  # The autoscaler owns the number of replicas.
  selector:
    matchLabels: {app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/component: worker}
    spec:
      containers:
        - name: compass
          image: compass
          args: [worker]
          envFrom:
            - configMapRef: {name: compass-settings}
            - secretRef: {name: compass-stores}
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 1Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: compass-worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: worker}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: compass-worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: compass-worker}
  minReplicas: 2
  # Each of a worker's processes holds a connection to PostgreSQL.
  maxReplicas: 10
  metrics:
    # Needs an external metrics adapter. Without one, it stays at the minimum.
    - type: External
      external:
        metric:
          name: compass_queue_depth
          selector:
            matchExpressions:
              - {key: queue, operator: In, values: [route, replay]}
        target: {type: AverageValue, averageValue: "10"}
