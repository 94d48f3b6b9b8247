# A run on Kubernetes, with KubeRay 1.5.1 or later: kubectl apply -f docker/rayjob.yaml
# Push the images to your registry, and put stages.yaml and the videos on a ReadWriteMany claim called "project".
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: reelmill
spec:
  entrypoint: reelmill run -c /project/stages.yaml --address auto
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
          securityContext: &user {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch}
          volumes: &volumes [{name: project, persistentVolumeClaim: {claimName: project}}]
          containers:
            - name: head
              image: reelmill:cpu
              volumeMounts: &mounts [{name: project, mountPath: /project}]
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
            volumes: *volumes
            containers:
              - name: worker
                image: reelmill:cpu
                volumeMounts: *mounts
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
            volumes: *volumes
            containers:
              - name: worker
                image: reelmill:cuda
                volumeMounts: *mounts
                resources:
                  # Decoding for one GPU takes up to 16 cores.
                  limits: {cpu: "16", memory: 32Gi, nvidia.com/gpu: "1"}
