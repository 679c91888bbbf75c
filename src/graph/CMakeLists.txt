find_package(Eigen3 REQUIRED NO_MODULE)

framejet_module(graph USES core LINKS Eigen3::Eigen)
