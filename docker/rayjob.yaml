# A run on Kubernetes, with KubeRay 1.5.1 or later: kubectl apply -f docker/rayjob.yaml
# Push the images to your registry. In stages.yaml, let videos, labels and store be s3:// places. Then:
#   kubectl create configmap stages --from-file stages.yaml
#   kubectl create secret generic bucket --from-env-file aws.env    # AWS_ACCESS_KEY_ID=... and the others
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: reelmill
spec:
  entrypoint: reelmill run -c /config/stages.yaml --address auto --train
  shutdownAfterJobFinishes: true
  # A new attempt does only what is missing.
  backoffLimit: 3
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    headGroupSpec:
      rayStartParams: {num-cpus: "0", object-store-memory: "100000000"}
      template:
        spec:
          securityContext: &user {runAsNonRoot: true, runAsUser: 1000}
          volumes: [{name: stages, configMap: {name: stages}}]
          containers:
            - name: head
              image: reelmill:cpu
              volumeMounts: [{name: stages, mountPath: /config}]
              envFrom: &credentials [{secretRef: {name: bucket}}]
              resources:
                limits: {cpu: "2", memory: 8Gi}
    # Only limits are given, so the requests equal them. Ray sizes a node by its limits.
    workerGroupSpecs:
      - groupName: cpu
        replicas: 4
        minReplicas: 0
        maxReplicas: 100
        rayStartParams: {object-store-memory: "100000000"}
        template:
          spec:
            securityContext: *user
            containers:
              - name: worker
                image: reelmill:cpu
                envFrom: *credentials
                resources:
                  limits: {cpu: "16", memory: 36Gi}
      - groupName: gpu
        replicas: 1
        minReplicas: 0
        maxReplicas: 100
        rayStartParams: {object-store-memory: "100000000"}
        template:
          spec:
            securityContext: *user
            containers:
              - name: worker
                image: reelmill:cuda
                envFrom: *credentials
                resources:
                  # Decoding for one GPU takes up to 16 cores.
                  limits: {cpu: "16", memory: 32Gi, nvidia.com/gpu: "1"}
