apiVersion: apps/v1
kind: Deployment
metadata:
  name: compass-api
  labels: {app.kubernetes.io/component: api}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: api}
  template:
    metadata:
      labels: {app.kubernetes.io/component: api}
    spec:
      containers:
        - name: compass
          image: compass
          args: [api]
          envFrom:
            - configMapRef: {name: compass-settings}
            - secretRef: {name: compass-stores}
            - secretRef: {name: compass-encryption, optional: true}
          env:
            - {name: COMPASS_TLS_CERT_FILE, value: /etc/compass/tls/tls.crt}
            - {name: COMPASS_TLS_KEY_FILE, value: /etc/compass/tls/tls.key}
          ports:
            - {name: grpc, containerPort: 50051}
          volumeMounts:
            - {name: tls, mountPath: /etc/compass/tls, readOnly: true}
          lifecycle:
            # Until every proxy has stopped sending it new connections.
            preStop: {sleep: {seconds: 5}}
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 2Gi}
      volumes:
        - name: tls
          secret: {secretName: compass-tls, defaultMode: 0440}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: compass-api
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: api}
---
apiVersion: v1
kind: Service
metadata:
  name: compass-api
spec:
  selector: {app.kubernetes.io/component: api}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
