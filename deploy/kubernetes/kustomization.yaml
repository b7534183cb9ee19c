# A base. docs/operate/deploy.md names the secrets that it needs, and shows an overlay.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: compass
labels:
  - pairs: {app.kubernetes.io/name: compass}
    includeSelectors: true
resources:
  - migrate.yaml
  - api.yaml
  - worker.yaml
  - waker.yaml
  - sweeper.yaml
  - web.yaml
images:
  - {name: compass, newTag: 0.1.0}
configMapGenerator:
  - name: compass-settings
    envs: [settings.env]
patches:
  - path: patches/confined.yaml
    target: {kind: Deployment|Job}
  - path: patches/service.yaml
    target: {kind: Deployment}
