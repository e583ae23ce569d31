# Required: your build of deploy/Dockerfile, with its tag or digest.
image: ""
imagePullSecrets: []

temporal:
  address: ""  # required: HOST:PORT
  namespace: default

# Required: the Secret and key that hold the postgresql:// URL.
database:
  secret: ""
  key: url

# The content of perdure.yaml, or a ConfigMap that has it under the key perdure.yaml.
config: {}
existingConfigMap: ""

# The files of scenarios/ (name: text), or a ConfigMap of them.
scenarios: {}
existingScenariosConfigMap: ""

# For every pod, so this is the place for Temporal's API key or certificates.
env: {}          # name: value, for what is not secret
envSecrets: []   # Secrets whose keys become variables
fileSecrets: []  # Secrets to mount at /secrets/NAME/

# One Deployment for each task queue. An entry may have env, envSecrets and fileSecrets of its own,
# which keeps a zone's keys from other zones, and nodeSelector, tolerations and podLabels.
workers:
  perdure:
    replicas: 2

# A drain can last as long as a target's timeout, 120 s by default. Keep this above the longest.
terminationGracePeriodSeconds: 150

resources:
  requests: {cpu: 250m, memory: 256Mi}
  limits: {memory: 1Gi}

podAnnotations: {}
serviceAccountName: ""

# Runs `perdure schedule apply` after each install, upgrade and rollback.
applySchedules: true

prune:
  enabled: false
  schedule: "30 4 * * *"
  olderThan: 90d
