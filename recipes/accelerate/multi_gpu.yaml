# One process for each GPU of this machine: set num_processes to their number.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 4
use_cpu: false
mixed_precision: "no"  # the run turns bf16 on itself where the card has it
dynamo_config: {dynamo_backend: "NO"}
