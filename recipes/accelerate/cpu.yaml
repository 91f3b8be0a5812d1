# One process on all the cores, even where there is a GPU.
compute_environment: LOCAL_MACHINE
distributed_type: "NO"
num_machines: 1
num_processes: 1
use_cpu: true
mixed_precision: "no"
dynamo_config: {dynamo_backend: "NO"}
