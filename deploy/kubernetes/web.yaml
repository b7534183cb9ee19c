# A client of the API, so it is given no store.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: compass-web
  labels: {app.kubernetes.io/component: web}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: web}
  template:
    metadata:
      labels: {app.kubernetes.io/component: web}
    spec:
      containers:
        - name: compass
          image: compass
          args: [web]
          envFrom:
            - configMapRef: {name: compass-settings}
          env:
            - {name: COMPASS_TLS_CERT_FILE, value: /etc/compass/tls/tls.crt}
            - {name: COMPASS_TLS_KEY_FILE, value: /etc/compass/tls/tls.key}
            - {name: COMPASS_TLS_CA_FILE, value: /etc/compass/tls/ca.crt}
            - {name: COMPASS_URL, value: "compass-api:50051"}
          ports:
            - {name: https, containerPort: 8080}
          volumeMounts:
            - {name: tls, mountPath: /etc/compass/tls, readOnly: true}
          lifecycle:
            # Until every proxy has stopped sending it new connections.
            preStop: {sleep: {seconds: 5}}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
      volumes:
        - name: tls
          secret: {secretName: compass-tls, defaultMode: 0440}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: compass-web
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: web}
---
apiVersion: v1
kind: Service
metadata:
  name: compass-web
spec:
  selector: {app.kubernetes.io/component: web}
  ports:
    - {name: https, port: 443, targetPort: https}
