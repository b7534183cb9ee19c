apiVersion: batch/v1
kind: Job
metadata:
  name: compass-migrate
  labels: {app.kubernetes.io/component: migrate}
spec:
  backoffLimit: 4
  # A Job cannot be changed, so it must be gone before the next release is applied.
  ttlSecondsAfterFinished: 600
  template:
    metadata:
      labels: {app.kubernetes.io/component: migrate}
    spec:
      restartPolicy: Never
      containers:
        - name: compass
          image: compass
          args: [migrate]
          envFrom:
            - configMapRef: {name: compass-settings}
            - secretRef: {name: compass-stores}
            - secretRef: {name: compass-migration}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
