framejet_module(tasks USES preprocess draw LINKS yaml-cpp EMBEDS ../preprocess/sampling.cuh)
